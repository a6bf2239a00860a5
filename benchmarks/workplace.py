"""The two sets of workplace answers, which models wrote and labelled: one to fit on, and one to test on.

A scenario holds each claim twice: true, and with one minimal fault. It makes two answers, each with a random half of
the faults, so every claim is seen once each way and style gives nothing away.
"""

import json
import random
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import regex

from citetrace.text.words import WORD

FOLDER = Path(__file__).parent / "data"
KINDS = (
    dict.fromkeys(("wrong_source", "invented"), "unsupported")
    | dict.fromkeys(("added_detail", "overreach", "condition_dropped"), "partly_supported")
    | dict.fromkeys(("negation", "direction", "number", "role_swap"), "contradicted")
)
_MARKER = regex.compile(r"\[(\d+)\]")


def records(part: str) -> Iterator[dict[str, Any]]:
    """Yield labelled records of the part "fit" or "test". `faults` gives each claim's span and kind of fault."""
    for line in (FOLDER / f"workplace_{part}.jsonl").read_text(encoding="utf-8").splitlines():
        scenario = json.loads(line)
        chance = random.Random(scenario["id"])
        draws = [chance.random() < 0.5 for _ in scenario["answer"]]
        yield _record(scenario, draws, "a")
        yield _record(scenario, [not draw for draw in draws], "b")


def _record(scenario: dict[str, Any], faulty: list[bool], suffix: str) -> dict[str, Any]:
    answer, labels, spans, faults = "", [], [], []
    for piece, is_faulty in zip(scenario["answer"], faulty, strict=True):
        if isinstance(piece, str):
            answer += piece
            continue
        text, start = piece["false" if is_faulty else "true"], len(answer)
        answer += text
        markers = list(_MARKER.finditer(text))
        for marker in markers:
            if support := _support(piece, marker[1], {one[1] for one in markers}, is_faulty):
                place = {"start": start + marker.start(1), "end": start + marker.end(1)}
                labels.append(place | {"source": marker[1], "support": support})
        if is_faulty:
            kind = KINDS[piece["fault"]]
            spans += [{"start": start + a, "end": start + b, "type": kind} for a, b in _changed(piece["true"], text)]
        faults.append({"start": start, "end": len(answer), "fault": piece["fault"], "faulty": is_faulty})
    about = {"id": f"{scenario['id']}{suffix}", "group": scenario["id"], "answer": answer}
    return scenario | about | {"labels": labels, "unsupported_spans": spans, "faults": faults}


def _support(piece: dict[str, str], source: str, cited: set[str], is_faulty: bool) -> str | None:
    """A source that is not the faulty one still supports its part. Which one is faulty is not always known."""
    if not is_faulty:
        return "full" if len(cited) == 1 else "partial"
    if piece["fault"] == "added_detail":
        return "partial"
    if len(cited) == 1:
        return "none"
    return None if "source" not in piece else "none" if piece["source"] == source else "partial"


def _changed(true: str, false: str) -> list[tuple[int, int]]:
    """The spans of `false` whose words differ. Where words were only left out, or a marker changed, all of it."""
    ours, theirs = (list(WORD.finditer(_MARKER.sub(lambda m: " " * len(m[0]), text))) for text in (false, true))
    edits = SequenceMatcher(None, [w[0] for w in theirs], [w[0] for w in ours], autojunk=False).get_opcodes()
    spans = [(ours[a].start(), ours[b - 1].end()) for kind, _, _, a, b in edits if kind in ("replace", "insert")]
    return spans or [(0, len(false))]
