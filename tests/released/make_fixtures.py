"""Write fixtures/ with the released code. Never run it with later code to make a test pass.

mkdir /tmp/released && git archive f54bc20 | tar -x -C /tmp/released
PYTHONPATH=/tmp/released/src python tests/released/make_fixtures.py
"""

import csv
import json
import os
import random
import runpy
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import public
from public import FIXTURES, command, succeed

import citetrace

RELEASE = Path(citetrace.__file__).resolve().parents[2]
FITS = {
    "reread": ["--planted"],
    "fast": ["--planted", "--method", "fast"],
    "replay": ["--reading", "replay"],
    "factum": ["--method", "factum"],
    "lightgbm": ["--method", "source_aware", "--classifier", "lightgbm"],
}
WORDS = ["house", "table", "window", "garden", "book", "water", "river", "money", "forest", "trunk"]
WORDS += ["drug", "town", "firm", "food", "dose", "tree", "bank", "car", "place", "person"]

DOSE, FIRM = "The standard dose for adults is 100 mg daily", "Elon Ganor founded the firm in a small town"
SOURCES = [{"id": "1", "title": "Leaflet", "text": f"{DOSE}. Children take 10 mg."}, {"id": "2", "text": f"{FIRM}."}]
ANSWERS = {
    "wrong source": f"{DOSE} [1]. {FIRM} [1].",
    "markdown": f"## The dose\n\nThe **standard dose** for adults is `100 mg` daily [1]. *{FIRM}* [2].",
    "table": f"| Topic | Fact |\n|---|---|\n| Dose | {DOSE} [1] |\n| Firm | {FIRM} [2] |",
    "list": f"The facts are:\n\n- {DOSE} [1]\n- Children take 50 mg [1]\n\n1. {FIRM} [1, 2]",
    "uncited": f"{DOSE} [Source: 1]. {FIRM}. The river bank has a large green garden.",
    "no such source": f"{FIRM} [7].",
}
LIGHTHOUSE = ["Boat trips leave the harbour every hour.", "The lighthouse was built in 1874."]
SHORT = [
    {
        "id": "a",
        "question": "When was it built?",
        "sources": LIGHTHOUSE,
        "answer": "The lighthouse dates from 1874 [1].",
    },
    {"id": "b", "question": "Dose?", "sources": ["Take 10 mg after food."], "answer": "Take 100 mg [1]. It is cheap."},
]


def write_lines(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


def make_labels():
    """Each answer copies its first source, and every third cites the other. The sheet is filled by that rule."""
    generator, records, support = random.Random(0), [], {}
    for number in range(40):
        words = generator.sample(WORDS, 12)
        texts = [f"The {' '.join(words[:6])} costs {number + 10} euros.", f"The {' '.join(words[6:])}."]
        question, is_wrong = f"Question {number}?", number % 3 == 0
        records.append({"question": question, "sources": texts, "answer": f"{texts[0][:-1]} [{1 + is_wrong}]."})
        support[question] = "none" if is_wrong else "partial" if number % 10 == 1 else "full"
    write_lines("labels/answers.jsonl", records)
    sheet = Path("labels/sheet.csv")
    succeed("label", "labels/answers.jsonl", "-o", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"support": support[row["question"]]} for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    succeed("label", "labels/answers.jsonl", "--sheet", sheet, "-o", "labels/labelled.jsonl")
    succeed("label", "labels/labelled.jsonl", "--compare", sheet, "-o", "labels/report.json")


def make_detectors(cache):
    for name in public.DETECTORS:
        detector = f"detectors/{name}.json"
        succeed("fit", "labels/labelled.jsonl", "--model", "model", "--cache", cache, "-o", detector, *FITS[name])
        # `fit` stores the folder's absolute path, which would tie the detector and its hash to this machine.
        text = Path(detector).read_text(encoding="utf-8")
        Path(detector).write_text(text.replace(json.dumps(str(Path("model").resolve())), '"model"'), encoding="utf-8")
        succeed("check", "answers.jsonl", "--detector", detector, "-o", f"results/{name}.jsonl")
    results = public.read_lines("results/reread.jsonl")
    assert results[0]["repaired"] == f"{DOSE} [1]. {FIRM} [2]."
    assert any(not claim["cited"] for result in results for claim in result["claims"])


def interrupt(*arguments, after):
    """Stop `check` partway through writing a result."""
    from citetrace.batch.journal import Journal

    keep, kept = Journal.keep, []

    def keep_or_stop(journal, outcome):
        if len(kept) == after:
            journal._file.write(outcome.to_json().encode()[:50])
            raise KeyboardInterrupt
        kept.append(outcome)
        keep(journal, outcome)

    with mock.patch.object(Journal, "keep", keep_or_stop):
        assert command("check", *arguments).status == 130


def make_journals(records):
    write_lines("journal/answers.jsonl", [records[0], {"id": "bad", "sources": []}, *records[1:4]])
    arguments = ["journal/answers.jsonl", "--detector", "detectors/reread.json", "-o"]
    for ending in ("jsonl", "csv"):
        assert command("check", *arguments, f"journal/whole.{ending}").status == 2
        interrupt(*arguments, f"journal/stopped.{ending}", after=3)


def make_shipped():
    write_lines("shipped/answers.jsonl", SHORT)
    for name in ("default", "fast"):
        succeed("check", "shipped/answers.jsonl", "--detector", name, "-o", f"shipped/{name}.jsonl")
    interrupt("shipped/answers.jsonl", "-o", "shipped/stopped.jsonl", after=1)


def make_interface():
    with public.serving(FIXTURES) as client:
        http = public.http_interface(client)
    parts = {"python": public.python_interface(), "commands": public.command_interface(), "http": http}
    Path("interface.json").write_text(json.dumps({name: sorted(facts) for name, facts in parts.items()}, indent=1))


def main():
    if FIXTURES.resolve().is_relative_to(RELEASE):
        raise SystemExit("Put the released checkout's src on PYTHONPATH; see this file's docstring.")
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for folder in ("detectors", "journal", "labels", "results", "shipped", "signals"):
        (FIXTURES / folder).mkdir(parents=True)
    os.chdir(FIXTURES)
    Path(".gitattributes").write_text("# Journals hold hashes of these bytes.\n* -text\n")
    runpy.run_path(str(RELEASE / "tests" / "tiny.py"))["save"]("model")
    records = [
        {"id": name, "question": "What is the dose?", "sources": SOURCES, "answer": answer}
        for name, answer in ANSWERS.items()
    ]
    write_lines("answers.jsonl", records)
    make_labels()
    with tempfile.TemporaryDirectory() as cache:
        make_detectors(cache)
        explain = ["explain", public.PROMPT, "--expected", public.EXPECTED, "--raw", "--model", "model"]
        succeed(*explain, "--cache", cache, "-o", "trace.json")
    succeed("draw", "trace.json", "-o", "trace.npz")
    for reading in ("reread", "replay"):
        succeed("signals", "answers.jsonl", "--model", "model", "--reading", reading, "-o", f"signals/{reading}.npz")
    make_journals(records)
    make_shipped()
    make_interface()
    for note in FIXTURES.rglob(".*.run"):
        if not note.name.startswith(".stopped."):
            note.unlink()


if __name__ == "__main__":
    main()
