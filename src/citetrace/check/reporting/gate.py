"""Decide whether a new run is worse than an old one. Both are tables of counts, with a row for each pair."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from citetrace.check.reporting.counts import Table, take
from citetrace.check.reporting.inference import DIGITS, Noise, Share, change, differences, standardised
from citetrace.check.reporting.rates import Rate
from citetrace.io.records import Frozen
from citetrace.stats import Estimate, Flags

# The chance that equally good systems fail: on any rate overall, and on any rate of any group. With the rule in
# `_stopped`, which adds about 1% to these, it stays under 5%.
_OVERALL_LEVEL = 0.025
_GROUPS_LEVEL = 0.01
# There are too few answers if noise could hide a change of this size in precision or recall.
WIDEST_MARGIN = 0.1

_FEWEST_STOPPED = 3
_SHORTER = 0.8

Finding = Literal["worse", "tolerated", "better", "no_gain", "noise"]
Verdict = Literal["worse", "too_few", "better", "no_worse"]


class Change(Frozen):
    """One rate in both runs. What cannot be computed is None."""

    old: float | None
    new: float | None
    change: Estimate | None
    p_value: float | None  # of so great a worsening by noise, allowing for all that is tested with it
    finding: Finding | None


class Changes(Frozen):
    """The rates of some pairs, and the verdict on them."""

    pairs: int
    verdict: Verdict
    margin: float | None  # half the width of the wider interval, of precision and recall
    rates: dict[str, Change | None]


class Decision(Changes):
    """The rates of all pairs. The verdict is "worse" also if a group's is, or if the new run has `stopped` short."""

    tolerances: dict[str, float]
    stopped: str | None
    groups: dict[str, Changes] | None


class _Test(NamedTuple):
    shares: tuple[Share, Share]
    loss: float  # T, over all pairs
    earned_gain: float  # -T, without the new answers that say less, or the gains of those that have more faults


def decide(
    old: Table,
    new: Table,
    groups: Mapping[str, NDArray[np.intp]] | None,
    rates: Mapping[str, Rate | None],
    tolerances: Mapping[str, float],
) -> Decision:
    """Judge all pairs, then the groups. Each has a level of its own, so that groups never weaken the overall test."""
    overall = _judge(old, new, {"": np.arange(len(old))}, rates, tolerances, _OVERALL_LEVEL)[""]
    judged = _judge(old, new, groups, rates, tolerances, _GROUPS_LEVEL) if groups else None
    stopped = _stopped(old, new)
    failed = stopped or any(group.verdict == "worse" for group in (judged or {}).values())
    whole = overall.model_copy(update={"verdict": "worse"}) if failed else overall
    return Decision(**dict(whole), tolerances=dict(tolerances), stopped=stopped, groups=judged)


def says_less(old: Table, new: Table) -> Flags:
    """Tell the new answers that offer less to check than the old ones did, and so cannot have got better."""
    fewer = [new[name] < old[name] for name in ("read", "claims", "cited", "citations")]
    hidden = (new.unchecked > old.unchecked) | (new.abstained > old.abstained)
    return np.asarray(np.any(fewer, axis=0) | hidden | (new.characters < _SHORTER * old.characters))


def has_more_faults(old: Table, new: Table) -> Flags:
    """Tell the new answers with more that is flagged, unchecked or uncited, or with a first clearly wrong citation."""
    more = (new.flagged > old.flagged) | (new.unchecked > old.unchecked) | ((new.wrong > 0) & (old.wrong == 0))
    return np.asarray(more | (new.claims - new.cited > old.claims - old.cited))


def _stopped(old: Table, new: Table) -> str | None:
    """Say what most old answers did and no new one does. That needs no more than a few answers to be plain."""
    for name, what in (("read", "can be read"), ("claims", "asserts anything"), ("citations", "cites a source")):
        before = np.count_nonzero(old[name])
        if before >= _FEWEST_STOPPED and before > len(old) / 2 and not new[name].any():
            return f"no new answer {what}"
    return None


def _judge(
    old: Table,
    new: Table,
    groups: Mapping[str, NDArray[np.intp]],
    rates: Mapping[str, Rate | None],
    tolerances: Mapping[str, float],
    level: float,
) -> dict[str, Changes]:
    """Test every rate of every group as one family, so that noise alone fails some test with the chance `level`."""
    known = {name: rate for name, rate in rates.items() if rate}
    weights = np.array([rate.weight for rate in known.values()])
    noise, tested = Noise(), {}
    for group, rows in groups.items():
        before, after = take(old, rows), take(new, rows)
        shares = [(rate.share(before, after), rate.share(after, before)) for rate in known.values()]
        losses = np.column_stack([differences(*both) for both in shares])
        losses *= [1 if rate.better == "lower" else -1 for rate in known.values()]
        noise.add(scaled := weights * standardised(losses))
        # A false citation in place of an error, an abstention or no citation lowers that rate, and is no gain.
        gains = np.where(has_more_faults(before, after)[:, None], np.minimum(-losses, 0), -losses)
        earned = weights * standardised(np.where(says_less(before, after)[:, None], 0, gains))
        tested[group] = dict(zip(known, map(_Test, shares, scaled.sum(axis=0), earned.sum(axis=0)), strict=True))
    judged = {}
    for group, tests in tested.items():
        changes = {name: _change(test, noise, level, tolerances[name]) for name, test in tests.items()}
        judged[group] = _summed_up(len(groups[group]), {name: changes.get(name) for name in rates})
    return judged


def _change(test: _Test, noise: Noise, level: float, tolerance: float) -> Change:
    old, new = (share.value() if share.whole.any() else None for share in test.shares)
    shown = {"old": old and round(old, DIGITS), "new": new and round(new, DIGITS)}
    if old is None or new is None:
        return Change(**shown, change=None, p_value=None, finding=None)
    finding: Finding = "noise"
    if (p_value := noise.p_value(test.loss)) <= level:
        finding = "worse" if abs(new - old) > tolerance + 1e-9 else "tolerated"
    elif noise.p_value(-test.loss) <= level:
        finding = "better" if noise.p_value(test.earned_gain) <= level else "no_gain"
    return Change(**shown, change=change(*test.shares), p_value=p_value, finding=finding)


def _summed_up(pairs: int, changes: dict[str, Change | None]) -> Changes:
    main = [one.change for name in ("citation_precision", "citation_recall") if (one := changes[name]) and one.change]
    margin = max((max(one.high - one.value, one.value - one.low) for one in main), default=None)
    findings = {one.finding for one in changes.values() if one}
    verdict: Verdict = "no_worse"
    if "worse" in findings:
        verdict = "worse"
    elif "better" in findings and "tolerated" not in findings:
        verdict = "better"
    elif margin is None or margin > WIDEST_MARGIN:
        verdict = "too_few"
    return Changes(pairs=pairs, verdict=verdict, margin=margin and round(margin, 4), rates=changes)
