"""How quickly records are read and parsed, and whether memory grows with the file. No model runs.

Usage: python benchmarks/reading_speed.py --data spectrum.jsonl
"""

import argparse
import resource
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from citetrace.check.answers import Answer
from citetrace.io.files import read_records
from citetrace.io.records import Record
from citetrace.text.claims import parse_answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    lines = parser.parse_args().data.read_bytes().splitlines(keepends=True)
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        for count in (10_000, 100_000):
            file.seek(0)
            file.writelines(islice(cycle(lines), count))
            file.flush()
            start = time.perf_counter()
            citations = sum(len(Answer.of(record).parsed.mentions) for record in read_records(Path(file.name), Record))
            rate = count / (time.perf_counter() - start)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{count:,} records, {citations:,} citations: {rate:,.0f} a second, peak {peak:.0f} MB")
    for size in (100_000, 1_000_000, 10_000_000):
        start = time.perf_counter()
        parse_answer("[" * size, [])
        print(f"{size:,} of '[': {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
