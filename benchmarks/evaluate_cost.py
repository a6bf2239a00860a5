"""How long `citetrace evaluate` takes on 2,000 citations whose signals are cached, start-up included.

To spare the reading, the citations are a seeded sample of 400, five times over under different groups.

Usage: python benchmarks/evaluate_cost.py --data spectrum.jsonl --cache FOLDER
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import machine
import samples

from citetrace.io.files import read_all
from citetrace.io.records import LabelledRecord

COPIES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    sample = [record.model_dump() for record in samples.sample(read_all(arguments.data, LabelledRecord))]
    copies = [record | {"group": f"{record['group']} {copy}"} for copy in range(COPIES) for record in sample]

    print(f"{sum(len(record['labels']) for record in copies):,} citations; {machine.describe()}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "labelled.jsonl")
        path.write_text("".join(json.dumps(record) + "\n" for record in copies), encoding="utf-8")
        command = [sys.executable, "-m", "citetrace", "evaluate", path, "--cache", arguments.cache]
        command += ["--skip", "p_true_source", "--precision", arguments.precision]
        logistic = ["--classifier", "logistic"]
        for name, options in {"filling the cache": logistic, "logistic": logistic, "every classifier": []}.items():
            start = time.perf_counter()
            subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
            print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
