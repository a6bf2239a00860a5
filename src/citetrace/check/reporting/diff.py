"""Compare two runs over the same questions: the rates that changed, and the answers behind them."""

from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from citetrace.check.detector import Detector
from citetrace.check.reporting import gate
from citetrace.check.reporting.counts import Run, Table, members, require_key, take
from citetrace.check.reporting.excerpts import Excerpt, excerpt
from citetrace.check.reporting.pairing import Pairing, pair, require_one_detector
from citetrace.check.reporting.rates import COMPARED
from citetrace.check.reporting.reliability import Reliability, reliability
from citetrace.check.reporting.report import limits_of
from citetrace.check.result import Result
from citetrace.check.stored_results import kept_record
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure, Frozen
from citetrace.io.spool import Spool, spool
from citetrace.stats import Flags, Values

# A pair whose two results have different values. Going by either run's alone could pick out its lucky answers.
_CHANGED_GROUP = "(differs between runs)"
_MOST_SHOWN = 200

Outcomes = Iterable[Result | Failure]


class Pair(Frozen):
    """One question's two answers."""

    old: Excerpt
    new: Excerpt


class Answers(Frozen):
    """The answers that changed in one way, the greatest change first: all their ids, and the first of them in full."""

    ids: list[str]
    shown: list[Pair]


class Diff(gate.Decision):
    """What `diff` gives. The JSON form is described in docs/formats.md."""

    format_version: Literal[1] = 1
    old: str
    new: str
    detector: Reliability
    by: str | None
    broke: Answers
    mended: Answers
    said_less: Answers  # fewer flags, by offering less to check
    lost: list[str]
    added: list[str]
    notes: list[str]


def tolerances(given: Iterable[str] = ()) -> dict[str, float]:
    """Read values such as "0.02" or "2%" for every rate, and "abstentions=0.1" for one. The rest get 0."""
    shares = {}
    for text in given:
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            share = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            share = -1
        if not 0 <= share <= 1:
            raise CitetraceError(f"a tolerance is a share from 0 to 1, such as 0.02 or 2%; not {value!r}")
        if share == 1 and not (name or value.endswith("%")):
            raise CitetraceError(f"a tolerance of {value} would let every loss pass; for one point, give 0.01 or 1%")
        if name and name not in COMPARED:
            raise CitetraceError(f"no rate is called {name!r}; use {', '.join(COMPARED)}")
        shares[name] = share
    return {name: shares.get(name, shares.get("", 0.0)) for name in COMPARED}


def compare_runs(
    old_results: Outcomes,
    new_results: Outcomes,
    names: tuple[str, str],
    *,
    by: str | None = None,
    tolerated: Mapping[str, float] | None = None,
    detector: Detector | None = None,
) -> Diff:
    """Pair two runs' results, test each rate's change overall and by group, and list the answers that changed."""
    old, new, tolerated = Run(names[0], by), Run(names[1], by), tolerated or tolerances()
    with spool() as old_excerpts, spool() as new_excerpts:
        for run, results, excerpts in ((old, old_results, old_excerpts), (new, new_results, new_excerpts)):
            for number, outcome in enumerate(results, start=1):
                run.add(outcome)
                excerpts.append(excerpt(number, outcome, kept_record(outcome)).model_dump_json())
        stamp = require_one_detector(old, new)
        require_key(old, new)
        pairing = pair(old, new)
        before, after = _aligned(old, new, pairing)
        _require_verdicts(before, after, names)
        broke, mended, said_less = (
            _listed(rows, pairing, old, (old_excerpts, new_excerpts)) for rows in _changed(before, after, pairing)
        )
    rates = {name: rate if rate.is_known(old, new) else None for name, rate in COMPARED.items()}
    groups = None if by is None else _groups(old, new, pairing)
    return Diff(
        **dict(gate.decide(before, after, groups, rates, tolerated)),
        old=old.name,
        new=new.name,
        detector=reliability([stamp], detector)[0],
        by=by,
        broke=broke,
        mended=mended,
        said_less=said_less,
        lost=[_name(old, row) for row in sorted(row for row, partner in pairing.pairs if partner is None)],
        added=[_name(new, row) for row in pairing.added],
        notes=[*pairing.notes, *limits_of(old, new), *_second_opinions(old, new), *_no_citations(before, after)],
    )


def _aligned(old: Run, new: Run, pairing: Pairing) -> tuple[Table, Table]:
    """Give the counts pair by pair. A lost record has those of an error."""
    counts = new.table()
    padded = np.append(counts, np.zeros(1, counts.dtype)).view(np.recarray)
    before = take(old.table(), [row for row, _ in pairing.pairs])
    return before, take(padded, [-1 if row is None else row for _, row in pairing.pairs])


def _require_verdicts(old: Table, new: Table, names: tuple[str, str]) -> None:
    """Refuse two runs in which nothing was judged, since they would pass whatever their answers say."""
    if not any((one.verdicts > one.unchecked).any() for one in (old, new)):
        raise CitetraceError(
            f"{names[0]} and {names[1]}: every answer is unchecked or an abstention, so there is nothing to compare; "
            "`citetrace check` says why"
        )


def _groups(old: Run, new: Run, pairing: Pairing) -> dict[str, NDArray[np.intp]]:
    values = ({old.groups[a], None if b is None else new.groups[b]} - {None} for a, b in pairing.pairs)
    return members(_CHANGED_GROUP if len(both) > 1 else next(iter(both), None) for both in values)


def _changed(old: Table, new: Table, pairing: Pairing) -> list[NDArray[np.intp]]:
    """Give the pairs that broke, that were mended and that only said less, each with the greatest change first."""
    present = np.array([row is not None for _, row in pairing.pairs])
    gave_up = np.any([(old[name] > 0) & (new[name] == 0) for name in ("read", "claims", "citations")], axis=0)
    old_doubts, new_doubts = (one.flagged + one.unchecked + one.abstained + 1 - one.read for one in (old, new))
    broke = present & (old.read > 0) & (gate.has_more_faults(old, new) | gave_up)
    less = gate.says_less(old, new)
    cited_at_last = (old.cited < old.claims) & (new.cited == new.claims)
    mended = ~broke & ~less & ((old_doubts > 0) | cited_at_last) & (new_doubts == 0)
    said_less = present & ~broke & less & (new.flagged < old.flagged)
    worsening = new_doubts - old_doubts + 2 * (new.wrong - old.wrong)

    def ranked(chosen: Flags, size: Values) -> NDArray[np.intp]:
        return np.flatnonzero(chosen)[np.argsort(-size[chosen], kind="stable")]

    return [ranked(broke, worsening), ranked(mended, -worsening), ranked(said_less, -worsening)]


def _listed(chosen: NDArray[np.intp], pairing: Pairing, old: Run, excerpts: tuple[Spool, Spool]) -> Answers:
    pairs = [(a, b) for a, b in (pairing.pairs[index] for index in chosen) if b is not None]
    shown = [
        Pair(old=Excerpt.model_validate_json(excerpts[0][a]), new=Excerpt.model_validate_json(excerpts[1][b]))
        for a, b in pairs[:_MOST_SHOWN]
    ]
    return Answers(ids=[_name(old, row) for row, _ in pairs], shown=shown)


def _name(run: Run, row: int) -> str:
    return run.ids[row] or f"result {row + 1}"


def _second_opinions(old: Run, new: Run) -> list[str]:
    if old.escalated == new.escalated:
        return []
    return [
        f"An endpoint decided some claims only in {(old if old.escalated else new).name}, which may explain a change."
    ]


def _no_citations(old: Table, new: Table) -> list[str]:
    if old.citations.any() or new.citations.any():
        return []
    return ["Neither run has a citation, so precision and recall are 0. If the answers cite, check with --marker."]
