"""Wrong citations per hundred that a small model writes: plain, steered against their traced cause, and re-chosen.

    python benchmarks/wrong_citations.py --data FOLDER

Each step is a citetrace command. Its file is kept in `--work`, so a stopped run carries on.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import sets
import workplace

from citetrace import Fix, defaults
from citetrace.check.answers import Answer
from citetrace.io.records import Record
from citetrace.model.entailer import Entailer
from citetrace.stats import Bootstrap, rate
from citetrace.text.markup import without_markup
from citetrace.text.sentences import find_sentences
from citetrace.text.words import stems

SOURCES, CHARACTERS, SENTENCES = 3, 260, 3
TRACED = 16
WRITING = ("--sentences", SENTENCES, "--max-tokens", 130, "--batch-size", 16)
# Neither the fix nor the checker that re-chooses has anything from this model.
JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


def questions(data: Path) -> dict[str, list[dict[str, Any]]]:
    """Split real questions by their seal. Workplace ones, which are unlike them, are only tested on."""
    public = list(map(shortened, read(data / "questions.jsonl")))
    unlike = [one for one in workplace.records("test") if one["language"] == one["source_language"] == "en"]
    return {
        "train": [one for one in public if not sets.is_sealed(one["group"])],
        "test": [one | {"set": "sealed"} for one in public if sets.is_sealed(one["group"])]
        + [shortened(one) | {"set": "workplace"} for one in unlike if one["id"].endswith("a")],
    }


def shortened(record: dict[str, Any]) -> dict[str, Any]:
    """Keep the first sentences of the first sources, so that a CPU can trace the prompt."""
    sources = []
    for number, source in enumerate(record["sources"][:SOURCES], start=1):
        ends = [span.end for span in find_sentences(source["text"]) if span.end <= CHARACTERS]
        end = max(ends) if ends and max(ends) > CHARACTERS / 3 else source["text"].rfind(" ", 0, CHARACTERS)
        sources.append({"id": str(number), "text": source["text"][:end]})
    return {name: record[name] for name in ("id", "group", "question")} | {"sources": sources}


def read(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def id_choices(reports: list[dict[str, Any]], results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """List the citations for which the checker knows the right id: those that pass, and those with a better source."""
    return [
        {"id": f"{report['id']}/{number}", "group": report["group"], "report": report, "citation": number}
        | {"expected": one["better_source"] or one["source"], "wrong": one["verdict"] != "ok", "start": one["start"]}
        for report, result in zip(reports, results, strict=True)
        for number, one in enumerate(result["citations"], start=1)
        if one["start"] is not None and (one["verdict"] == "ok" or one["better_source"])
    ]


def to_trace(choices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Draw one wrong citation from each of a few questions."""
    drawn = sorted((one for one in choices if one["wrong"]), key=lambda one: sets.draw(one["id"]))
    each = list({one["group"]: one for one in drawn}.values())[:TRACED]
    return [one["report"] | {name: one[name] for name in ("id", "citation", "expected")} for one in each]


def to_learn(choices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Write each choice as a line for `steer`: the prompt, the report up to the id, and the right id."""
    return [
        {"prompt": one["report"]["prompt"], "forced": one["report"]["answer"][: one["start"]]}
        | {"expected": one["expected"], "group": one["group"]}
        for one in choices
    ]


def counting(choices: list[dict[str, Any]]) -> str:
    """Say how often the id that was written is simply the citation's own number."""
    weights, wrong = Bootstrap([one["group"] for one in choices]).weights, np.array([one["wrong"] for one in choices])
    counts = np.array([one["report"]["answer"][one["start"]] == str(one["citation"]) for one in choices])
    return f"Of {wrong.sum()} wrong ids, {shown(rate(weights, counts, wrong))} in a hundred count 1, 2, 3."


def shown(shares: np.ndarray) -> str:
    estimate = Bootstrap.estimate(100 * shares)
    return f"{estimate.value:.0f} ({estimate.low:.0f} to {estimate.high:.0f})"


def command(output: Path, *arguments: object) -> Path:
    """Run citetrace, unless its output is there."""
    if not output.exists():
        partial = output.parent / "unfinished" / output.name
        partial.parent.mkdir(exist_ok=True)
        subprocess.run(
            [sys.executable, "-m", "citetrace", *map(str, arguments), "-o", partial, "--overwrite"], check=True
        )
        for file in partial.parent.glob(f"{output.stem}.*"):
            file.replace(output.with_name(file.name))
    return output


def citations(path: Path) -> list[dict[str, Any]]:
    """List each citation with its sentence, and its report's sources."""
    found = []
    for report in read(path):
        parsed = Answer.of(Record.model_validate(report)).parsed
        sources = {source["id"]: source["text"] for source in report["sources"]}
        for one in parsed.mentions:
            claim = "" if one.claim is None else without_markup(parsed.sentences[one.claim].text)
            found.append({"group": report["group"], "set": report["set"], "claim": claim})
            found[-1] |= {"cited": one.source, "sources": sources}
    return found


def by_overlap(one: dict[str, Any]) -> dict[str, Any]:
    """Cite the source that shares most words with the sentence: the baseline with no model."""
    shared = {name: len(set(stems(one["claim"])) & set(stems(text))) for name, text in one["sources"].items()}
    return one | {"cited": max(shared, key=lambda name: (shared[name], name == one["cited"]))}


def judged(arms: dict[str, list[dict[str, Any]]], path: Path) -> dict[tuple[str, str], bool]:
    """Say of each source and sentence whether the one entails the other."""
    known = {(text, claim): score for text, claim, score in (read(path) if path.exists() else ())}
    pairs = {(text, one["claim"]) for arm in arms.values() for one in arm for text in one["sources"].values()}
    judge, fresh = Entailer(JUDGE), sorted(pairs - known.keys())
    for start in range(0, len(fresh), 100):
        some = fresh[start : start + 100]
        known |= zip(some, judge.probabilities(some), strict=True)
        write(path, [[*pair, score] for pair, score in known.items()])
    return {pair: (score or 0) >= 0.5 for pair, score in known.items()}


def table(arms: dict[str, list[dict[str, Any]]], entails: dict[tuple[str, str], bool]) -> None:
    """Print each arm's rates, and their change from plain on the same resamples of questions."""
    rows = [one | {"arm": name} for name, arm in arms.items() for one in arm]
    weights, names = Bootstrap([one["group"] for one in rows]).weights, np.array([one["arm"] for one in rows])
    wrong = np.array([not entails[one["sources"][one["cited"]], one["claim"]] for one in rows])
    citable = np.array([any(entails[text, one["claim"]] for text in one["sources"].values()) for one in rows])

    print("| | n | Wrong | Change | Miscited | Change | Wrong, sealed | Wrong, workplace |\n|" + "---|" * 8)
    for name in arms:
        cells = [name, str(len(arms[name]))]
        for outcome in (wrong, wrong & citable):
            ours, plain = (rate(weights, outcome, names == one) for one in (name, "Plain"))
            cells += [shown(ours), shown(ours - plain) if name != "Plain" else ""]
        for part in ("sealed", "workplace"):
            cells.append(shown(rate(weights, wrong, (names == name) & [one["set"] == part for one in rows])))
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path(".cache/wrong_citations"))
    options = parser.parse_args()
    (work := options.work).mkdir(parents=True, exist_ok=True)
    train, test = (write(work / f"{name}.jsonl", rows) for name, rows in questions(options.data).items())

    reports = command(work / "train.plain.jsonl", "answer", train, *WRITING)
    results = command(work / "train.checked.jsonl", "check", reports, "--detector", "fast")
    choices = id_choices(read(reports), read(results))
    print(counting(choices))
    wrong = write(work / "wrong.jsonl", to_trace(choices))
    traces = command(work / "traces.jsonl", "explain", "--from", wrong, "--resamples", 2)
    print(command(work / "causes.txt", "causes", traces, "--model", defaults.MODEL).read_text(encoding="utf-8"))
    # On the training questions, head scaling and blocking mended fewer.
    lines = write(work / "choices.jsonl", to_learn(choices))
    fix = command(work / "fix.json", "steer", lines, "--kind", "direction")
    print(Fix.load(fix))

    def written(name: str, *more: object) -> list[dict[str, Any]]:
        return citations(command(work / f"{name}.jsonl", "answer", test, *WRITING, *more))

    arms = {
        "Plain": written("plain"),
        "Steered": written("steered", "--steer", fix),
        "Re-chosen": written("rechosen", "--rechoose", "--detector", "fast"),
    }
    arms["Plain, then word overlap"] = list(map(by_overlap, arms["Plain"]))
    table(arms, judged(arms, work / "judged.jsonl"))


if __name__ == "__main__":
    main()
