"""How much memory do `report` and `diff` take on a long log? It repeats the results that `gate.py` stored.

One process reads the log as the command does and then writes every format, so its peak bounds that of each.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
from pathlib import Path
from typing import TextIO

from citetrace.check.reporting.diff import compare_runs
from citetrace.check.reporting.report import ReportTally
from citetrace.check.stored_results import kept_record, read_results
from citetrace.check.views.junit import write_diff_junit
from citetrace.check.views.markdown import diff_markdown
from citetrace.check.views.pages import diff_page, report_page
from citetrace.check.views.rates_terminal import diff_view, report_view
from citetrace.cli.streams import console_for


def write_log(lines: list[str], size: int, seed: int, path: Path) -> None:
    """Draw results at random under new ids, so that most pairs differ, which is the costliest case."""
    with path.open("w", encoding="utf-8") as file:
        for number, line in enumerate(random.Random(seed).choices(lines, k=size)):
            print(f'{{"id":"answer-{number}",{line.partition(",")[2]}', file=file)


def report(_: Path, new: Path, stream: TextIO) -> int:
    tally = ReportTally(new.name, "set")
    stream.writelines(report_page(tally, ((kept_record(one), one) for one in read_results(new)), 5000))
    made = tally.report()
    stream.write(made.model_dump_json())
    console_for(stream).print(report_view(made))
    return made.answers


def diff(old: Path, new: Path, stream: TextIO) -> int:
    made = compare_runs(read_results(old), read_results(new), (old.name, new.name), by="set")
    stream.writelines([made.model_dump_json(), diff_page(made), diff_markdown(made)])
    write_diff_junit(made, stream)
    console_for(stream).print(diff_view(made))
    return made.pairs


def measure(name: str, old: Path, new: Path) -> None:
    with old.with_name(name).open("w", encoding="utf-8") as stream:
        answers = {"report": report, "diff": diff}[name](old, new, stream)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    print(f"{name} of {answers:,} answers: {peak:.0f} MB at most", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--size", type=int, default=100_000)
    given = parser.parse_args()
    lines = given.results.read_text(encoding="utf-8").rstrip("\n").split("\n")
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.jsonl"), Path(folder, "new.jsonl")
        for seed, path in enumerate((old, new)):
            write_log(lines, given.size, seed, path)
        print(f"Each log has {new.stat().st_size / 2**20:.0f} MB.", flush=True)
        with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
            pool.starmap(measure, [(name, old, new) for name in ("report", "diff")])


if __name__ == "__main__":
    main()
