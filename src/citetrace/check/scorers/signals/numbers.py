"""Compare each number in a claim with the numbers of its passage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from citetrace.text.numbers import Figure, find_figures
from citetrace.text.quantities import CURRENCIES, UNITS, Quantity

Status = Literal["stated", "converted", "derived", "asked", "other_unit", "missing"]
_STATUSES: tuple[Status, ...] = get_args(Status)
NUMBER_SUMMARIES = ("count", *(f"{status}_share" for status in _STATUSES), "any_unsupported")

_MOMENTS = ("date", "clock")
_MONEY = (*CURRENCIES.values(), "yuan", "francs")
_YEAR = UNITS["year"][1]
_MOST_NUMBERS = 64
_MOST_OPERANDS = 200
_MOST_ASKED = 4
_REACH = 4  # how many figures apart two operands may be
_ROUNDING = 0.05
_LEAST_TERM = 0.001
_MOST_CHANCE = 0.06


@dataclass(frozen=True)
class NumberMatch:
    """A number's span in the claim. `stated_as` is the wording or the arithmetic that it was matched with."""

    start: int
    end: int
    status: Status
    stated_as: str | None = None


@dataclass(frozen=True)
class _Operand:
    written: str
    kind: str
    number: float  # in its own unit
    value: float  # in the kind's base unit
    is_year: bool


@dataclass(frozen=True)
class _Derived:
    value: float  # in the base unit of its kind
    kind: str
    wording: str
    distance: int  # between the operands, in figures
    unit: float = 1.0  # the factor of the unit in which a claim that names none would give it


_Stated = dict[Figure, str]  # each figure with its wording


def compare_numbers(claim: str, passage: str, question: str = "") -> list[NumberMatch]:
    """Match the claim's numbers, up to 64, with the passage's. List numbers, versions and ids are left out."""
    figures = [figure for figure in find_figures(claim) if figure.firm][:_MOST_NUMBERS]
    if not figures:
        return []
    stated, asked = _by_wording(passage), _by_wording(question)

    def match(figure: Figure) -> tuple[Status, str | None]:
        # "5 g" contradicts "5 mg" even if a bare 5 stands elsewhere.
        rescaled = _same_figure(figure, stated, same_kind=True)
        if found := _agreeing(figure, stated, bare=False) or (not rescaled and _agreeing(figure, stated, bare=True)):
            return found
        if rescaled and figure.readings[0].kind:
            return "other_unit", rescaled
        if found := _agreeing(figure, asked, bare=True):
            return "asked", found[1]
        if arithmetic := _derivation(figure, _derived_values(passage, question)):
            return "derived", arithmetic
        other = rescaled or _same_figure(figure, stated, same_kind=False)
        return "other_unit" if other else "missing", other

    return [NumberMatch(figure.start, figure.end, *match(figure)) for figure in figures]


def number_summaries(matches: Sequence[NumberMatch]) -> NDArray[np.float32]:
    """Summarise as `NUMBER_SUMMARIES`, each from 0 to 1; all are 0 for a claim without numbers."""
    statuses = [match.status for match in matches]
    shares = [statuses.count(status) / max(1, len(statuses)) for status in _STATUSES]
    unsupported = "missing" in statuses or "other_unit" in statuses
    return np.array([len(statuses) / (len(statuses) + 1), *shares, unsupported], dtype=np.float32)


def _by_wording(text: str) -> _Stated:
    """Keep one of each figure that repeats, firm ones first."""
    figures = sorted((one for one in find_figures(text) if one.readings), key=lambda one: not one.firm)
    distinct = {(text[one.start : one.end], one.firm, one.readings[0].kind, one.scale): one for one in figures}
    return {one: text[one.start : one.end] for one in distinct.values()}


def _agreeing(figure: Figure, stated: _Stated, *, bare: bool) -> tuple[Status, str] | None:
    """Find the figure that agrees best. With `bare`, one of the two may lack a unit, as in a table."""
    near: tuple[Status, str] | None = None
    firsts = (one.readings[0] for one in stated if figure.readings[0].kind == "date")
    years = {_date_parts(one)[0] if one.kind == "date" else one.number for one in firsts}
    for other, wording in stated.items():
        for ours, theirs in product(figure.readings, other.readings):
            if ours.kind != theirs.kind and (not bare or (ours.kind and theirs.kind)):
                continue
            if ours.kind in _MOMENTS or theirs.kind in _MOMENTS:
                if _same_moment(ours, theirs, years):
                    return "stated", wording
            elif math.isclose(ours.number, theirs.number) and (ours.unit == theirs.unit or ours.kind != theirs.kind):
                if figure.scale == other.scale:
                    return "stated", wording
                near = "converted", wording
            elif not near and (ours.kind == theirs.kind or ours.number >= 100) and _is_close(ours, theirs, other):
                # "Under 30 days" follows from "20 days", but is no other wording of it.
                only_bounds = ours.hedge in ("floor", "ceiling") and not replace(ours, hedge=None).agrees_with(theirs)
                near = "converted", "" if only_bounds else wording
    return near


def _is_close(ours: Quantity, theirs: Quantity, figure: Figure) -> bool:
    """Allow what `Quantity.agrees_with` does, except rounding a recent year or crossing a bound."""
    if (figure.is_year and theirs.number >= 1900) or not ours.agrees_with(theirs) or not (figure.firm or theirs.kind):
        return False
    value = theirs.in_unit(ours.unit) if ours.kind == theirs.kind else theirs.number
    crossed = value < ours.number if ours.hedge == "floor" else ours.hedge == "ceiling" and value > ours.number
    return not crossed or (ours.unit != theirs.unit and replace(ours, hedge=None).agrees_with(theirs))


def _same_moment(ours: Quantity, theirs: Quantity, years: set[float]) -> bool:
    """A claim may leave out parts of a date, and take the year from elsewhere in the passage."""
    if theirs.kind != "date":
        return ours.kind == theirs.kind and ours.number == theirs.number
    year, month, day = _date_parts(theirs)
    if not ours.kind:
        return bool(year) and ours.number == year
    our_year, our_month, our_day = _date_parts(ours)
    if our_month != month or our_day not in (0, day):
        return False
    if year or not our_year:
        return our_year in (0, year)
    return our_year in years


def _date_parts(date: Quantity) -> tuple[float, float, float]:
    return date.number // 10_000, date.number // 100 % 100, date.number % 100


def _same_figure(figure: Figure, stated: _Stated, *, same_kind: bool) -> str | None:
    """Find the same digits with another unit or scale."""
    for other, wording in stated.items():
        for ours, theirs in product(figure.readings, other.readings if other.firm else ()):
            comparable = ours.kind == theirs.kind if same_kind else ours.kind and theirs.kind
            differs = (ours.kind, ours.unit, figure.scale) != (theirs.kind, theirs.unit, other.scale)
            if comparable and differs and math.isclose(ours.number / figure.scale, theirs.number / other.scale):
                return wording
    return None


def _derivation(figure: Figure, results: Sequence[_Derived]) -> str | None:
    """Find arithmetic that gives the figure, unless so many results lie around it that one would by chance."""
    for ours in figure.readings:
        if ours.kind in _MOMENTS or ours.number <= 0:
            continue
        kind = "year" if figure.is_year else ours.kind
        width = 2 * _ROUNDING * ours.number
        width = width if ours.hedge else min(ours.step, width)
        around = [
            (result, value)
            for result in results
            if result.kind == kind or (not kind and result.unit != 1)
            if ours.number / 2 <= (value := result.value / (ours.unit[0] if kind else result.unit)) <= ours.number * 2
        ]
        if hit := next((result for result, value in around if abs(value - ours.number) <= width / 2), None):
            rivals = {v for one, v in around if one.distance <= hit.distance and abs(v - ours.number) > width / 2}
            spread = 50 if figure.is_year else 1.5 * ours.number
            if len(rivals) * width / spread <= _MOST_CHANCE:
                return hit.wording
    return None


@lru_cache(maxsize=64)
def _derived_values(passage: str, question: str) -> tuple[_Derived, ...]:
    """Combine each operand with its neighbours and with those of the question, nearest first."""
    stated, asked = _operands(passage)[:_MOST_OPERANDS], _operands(question)[:_MOST_ASKED]
    pairs = [(a, b, 1) for n, a in enumerate(asked) for b in (*asked[n + 1 :], *stated)]
    pairs += [(a, b, gap) for gap in range(1, _REACH + 1) for a, b in zip(stated, stated[gap:], strict=False)]
    return tuple(result for pair in pairs for result in _combine(*pair))


def _operands(text: str) -> list[_Operand]:
    operands = []
    for figure in find_figures(text):
        one, written = figure.readings[0] if figure.firm else None, text[figure.start : figure.end]
        if one and one.kind == "date" and (year := _date_parts(one)[0]):
            operands.append(_Operand(written, "", year, year, is_year=True))
        elif one and one.kind != "date" and one.number > 0:
            value = one.number * one.unit[0]
            operands.append(_Operand(written, one.kind, one.number, value, figure.is_year and value >= 1700))
    return operands


def _combine(a: _Operand, b: _Operand, distance: int) -> Iterator[_Derived]:
    low, high = (a, b) if a.value <= b.value else (b, a)
    difference, minus = high.value - low.value, f"{high.written} - {low.written}"
    if a.is_year and b.is_year:
        yield _Derived(difference * _YEAR, "time", minus, distance, _YEAR)
    elif a.is_year or b.is_year:
        year, span = (a, b) if a.is_year else (b, a)
        if span.kind == "time" and not span.value % _YEAR:
            yield _Derived(year.value + span.value / _YEAR, "year", f"{year.written} + {span.written}", distance)
            yield _Derived(year.value - span.value / _YEAR, "year", f"{year.written} - {span.written}", distance)
    elif a.kind == b.kind == "clock":
        yield _Derived(difference * 60, "time", minus, distance)
    elif "clock" not in (a.kind, b.kind):
        if a.kind == b.kind:
            if low.value >= high.value * _LEAST_TERM:  # or the result is the larger one, rounded
                yield _Derived(a.value + b.value, a.kind, f"{a.written} + {b.written}", distance)
                yield _Derived(difference, a.kind, minus, distance)
            if a.kind not in ("share", "temperature"):
                yield _Derived(100 * low.value / high.value, "share", f"{low.written} / {high.written}", distance)
                for base in (low, high):
                    yield _Derived(100 * difference / base.value, "share", f"({minus}) / {base.written}", distance)
        for amount, factor in ((a, b), (b, a)):
            if distance <= 2 and (times := _multiplier(amount, factor)) not in (0, 1):
                yield _Derived(amount.value * times, amount.kind, f"{a.written} × {b.written}", distance)


def _multiplier(amount: _Operand, factor: _Operand) -> float:
    """Return what `factor` multiplies by: a count, a percentage, or the units that a price or dose is for; else 0."""
    if amount.kind in ("share", "temperature") or (amount.kind == factor.kind != ""):
        return 0
    if factor.kind == "share":
        return factor.value / 100
    is_rate = (factor.kind == "time" and amount.kind) or (amount.kind in _MONEY and factor.kind not in _MONEY)
    return factor.number if not factor.kind or is_rate else 0
