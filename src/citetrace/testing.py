"""Assertions for your own tests."""

from functools import cache
from typing import TYPE_CHECKING, Any

from citetrace.check.reporting.excerpts import excerpt
from citetrace.check.result import Result
from citetrace.check.stored_results import kept_record
from citetrace.check.views.rates import excerpt_lines
from citetrace.io.records import Failure
from citetrace.io.terminal import plain
from citetrace.text.words import shortened

if TYPE_CHECKING:
    from citetrace.check.checker import Checker
    from citetrace.client import Client

__all__ = ["assert_supported"]

_HEADLINES = {
    "flagged": "is not supported by its sources.",
    "abstained": "is an abstention; if that is fine, give allow_abstention=True.",
    "unchecked": "could not be checked in full.",
    None: "could not be read.",
}


def assert_supported(
    answer: Any,
    sources: Any = None,
    *,
    question: Any = "",
    checker: "Checker | Client | None" = None,
    allow_abstention: bool = False,
    require_citations: bool = False,
) -> Result:
    """Raise `AssertionError` unless every citation and claim is ok, and return the result.

    Args:
        answer: An answer with its `sources`; a whole record, as `Checker.check` takes it; or a result.
        checker: A `Checker` or a `Client`. By default one `Checker` is loaded, and kept for later calls. The
            failure quotes the sources if it has `keep_text=True`, as that one does.
        allow_abstention: Pass an answer that declines. An empty one always fails.
        require_citations: Fail a claim that has no citation, even if a source supports it.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if isinstance(answer, Result | Failure):
        outcome = answer
    elif sources is None and not isinstance(answer, str):
        outcome = (checker or _default_checker()).check(answer, question=question)
    else:
        outcome = (checker or _default_checker()).check(answer=answer, sources=sources, question=question)
    if isinstance(outcome, Failure) or not (outcome.passed or (allow_abstention and outcome.status == "abstained")):
        raise AssertionError(_message(outcome))
    if require_citations and (uncited := [claim for claim in outcome.claims if not claim.cited]):
        lines = (f"“{shortened(claim.text or '')}”\n  Cite [{claim.better_source or '?'}]." for claim in uncited)
        raise AssertionError(plain("\n".join(["The answer has claims with no citation.", *lines])).plain)
    return outcome


@cache
def _default_checker() -> "Checker":
    from citetrace.check.checker import Checker

    return Checker(keep_text=True)


def _message(outcome: Result | Failure) -> str:
    told = excerpt(1, outcome, kept_record(outcome))
    lines = [f"The answer{f' {told.name!r}' * bool(told.id)} {_HEADLINES[told.status]}"]
    lines += [f"Question: {told.question}"] * bool(told.question)
    lines += [f"Answer: {shortened(told.marked or '')}"] * bool(told.marked)
    warnings = [f"Warning: {warning}." for warning in outcome.warnings] if isinstance(outcome, Result) else []
    return plain("\n".join([*lines, "", *excerpt_lines(told), *warnings])).plain
