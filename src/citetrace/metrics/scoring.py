"""What the metrics share: whoever checks, and the reason for a score."""

from typing import Any, Protocol

from citetrace.check.result import Result

_CLEAN = (None, "ok")


class Checks(Protocol):
    """A `Checker` or a `Client`."""

    def check(self, record: Any = None, /) -> Result:
        """Check one record."""

    async def acheck(self, record: Any = None, /) -> Result:
        """Check one record without blocking the event loop."""


def reason_for(result: Result) -> str:
    """Say how many claims are supported, and name each claim and citation that is not ok."""
    if result.score is None:
        lines = [f"No claim was judged; the answer is {result.status}."]
    else:
        lines = [f"Supported claims: {sum(one.verdict == 'ok' for one in result.claims)} of {len(result.claims)}."]
    lines += [f"{one.kind or one.verdict}: {one.text}" for one in result.claims if one.verdict not in _CLEAN]
    for one in result.citations:
        if one.verdict not in _CLEAN:
            better = f"; source {one.better_source} supports the claim" if one.better_source else ""
            lines.append(f"citation of {one.source}: {one.verdict}{better}")
    return "\n".join([*lines, *result.warnings])
