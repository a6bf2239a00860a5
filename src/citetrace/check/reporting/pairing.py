"""Find which results of two runs answer the same question."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from citetrace.check.reporting.counts import Run
from citetrace.check.result import DetectorStamp
from citetrace.errors import CitetraceError
from citetrace.io.terminal import count

# What a record with no id of its own is called: its place in a file, or on a workbook's sheet.
_PLACE = re.compile(r"(line|record|(?:sheet .*, )?row) (\d{1,12})")

_Rows = dict[Hashable, int]


@dataclass(frozen=True)
class Pairing:
    """Rows of the two runs. The pairs are in the order of their keys, so that a file's order changes nothing."""

    pairs: list[tuple[int, int | None]]  # None where the new run has lost the record
    added: list[int]
    notes: list[str]


def require_one_detector(old: Run, new: Run) -> DetectorStamp:
    """Refuse runs whose verdicts could differ for any reason but their answers."""
    for run in (old, new):
        if len(stamps := list(run.detectors.values())) > 1:
            raise CitetraceError(f"{run.name}: it mixes results of {_named(stamps[0])} and {_named(stamps[1])}")
    if not old.detectors:
        raise CitetraceError(f"{old.name}: it holds only errors, so there is nothing to compare with")
    first, *others = (old.detectors | new.detectors).values()
    if others:
        raise CitetraceError(
            f"{old.name} was checked by {_named(first)}, and {new.name} by {_named(others[0])}; "
            "check both again, with the same --detector, --max-false-alarms and --citations-only"
        )
    return first


def pair(old: Run, new: Run) -> Pairing:
    """Pair results by id; and those that have none by their order or, failing that, by their questions."""
    (before, old_rest), (after, new_rest) = _by_id(old), _by_id(new)
    notes = []
    if old_rest or new_rest:
        if bool(old_rest) != bool(new_rest) and not (before and after):
            named, other = (new, old) if old_rest else (old, new)
            raise CitetraceError(f"the results of {named.name} have ids and those of {other.name} have none")
        old_keys, new_keys, way = _stand_ins(old, old_rest, new, new_rest)
        before, after = before | old_keys, after | new_keys
        notes.append(f"Results with no id of their own are paired by {way}.")
    pairs = [(before[key], after.get(key)) for key in sorted(before, key=repr)]
    if new.detectors and all(row is None for _, row in pairs):
        raise CitetraceError(
            f"{old.name} and {new.name} have no record in common: their first ids are {old.ids[0]!r} and {new.ids[0]!r}"
        )
    if other_questions := [a for a, b in pairs if b is not None and _differ(old.questions[a], new.questions[b])]:
        ids, first = count(len(other_questions), "id"), old.ids[other_questions[0]]
        notes.append(f"The two runs have different questions under {ids}, such as {first!r}.")
    paired = {row for _, row in pairs}
    return Pairing(pairs, [row for row in range(len(new.ids)) if row not in paired], notes)


def _by_id(run: Run) -> tuple[_Rows, list[int]]:
    """Give the rows that have ids of their own, and the rest in the order of their log."""
    named: _Rows = {}
    places = {}
    for row, name in enumerate(run.ids):
        if name is None or _PLACE.fullmatch(name):
            places[row] = _PLACE.fullmatch(name or "")
        elif named.setdefault(name, row) != row:
            raise CitetraceError(
                f"{run.name}: results {named[name] + 1} and {row + 1} have the same id, {name!r}, so neither can be "
                "paired; give each record its own"
            )
    # The error from a broken line has no id either. Among results that have ids, it can stand for no record.
    if named and not run.table().read[list(places)].any():
        return named, []
    numbered = {row: (place[1], int(place[2])) for row, place in places.items() if place}
    is_sortable = len(set(numbered.values())) == len(places)
    return named, sorted(numbered, key=numbered.__getitem__) if is_sortable else list(places)


def _stand_ins(old: Run, old_rows: list[int], new: Run, new_rows: list[int]) -> tuple[_Rows, _Rows, str]:
    is_even = len(old_rows) == len(new_rows)
    if is_even and not any(
        _differ(old.questions[a], new.questions[b]) for a, b in zip(old_rows, new_rows, strict=True)
    ):
        return dict(enumerate(old_rows)), dict(enumerate(new_rows)), "their order, which must be the same in both logs"
    before, after = _by_question(old, old_rows), _by_question(new, new_rows)
    if before is not None and after is not None:
        return before, after, "their questions"
    cause = (
        "their questions come in another order"
        if is_even
        else f"it has {len(old_rows):,} and the other {len(new_rows):,}"
    )
    raise CitetraceError(
        f"{old.name} and {new.name}: results with no id can be paired only by their order, but {cause}; "
        "give the records ids, or check with --keep-text if no question comes twice"
    )


def _by_question(run: Run, rows: list[int]) -> _Rows | None:
    read = run.table().read
    asked = [(run.questions[row], row) for row in rows if read[row]]
    keyed: _Rows = {question: row for question, row in asked if question is not None}
    return keyed if len(keyed) == len(asked) else None


def _differ(first: bytes | None, second: bytes | None) -> bool:
    return first is not None and second is not None and first != second


def _named(stamp: DetectorStamp) -> str:
    claims = "citations only" if stamp.claim_threshold is None else f"{stamp.claim_threshold} for claims"
    return f"{stamp.name} ({stamp.hash}, threshold {stamp.threshold}, {claims})"
