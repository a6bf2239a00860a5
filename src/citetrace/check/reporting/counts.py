"""The few numbers of a result that every rate is made of, so that a long log fits in memory."""

import hashlib
import json
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from citetrace.check.result import FLAGS, Citation, DetectorStamp, Result
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure, as_id

# A flagged citation with this risk is seldom a false alarm, so new ones stand out where answers vary between runs.
CLEARLY_WRONG = 0.9
NO_GROUP = "(none)"

_MOST_GROUPS = 1000
_LONGEST_NAME = 200
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

# `Counts` for many answers: each field is a column, [answers].
Table: TypeAlias = np.recarray[Any, Any]


class Counts(NamedTuple):
    """What one answer holds. All are 0 for an error or a lost record."""

    read: int = 0
    abstained: int = 0
    citations: int = 0
    precise: int = 0  # citations that are ok, in a claim that is not in doubt
    wrong: float = 0  # the highest risk of a citation that is clearly wrong
    claims: int = 0
    cited: int = 0
    supported: int = 0
    backed: int = 0  # claims that are cited and supported
    sound: int = 0  # claims that were checked, with nothing in doubt on them or on their citations
    characters: int = 0  # of the claims
    verdicts: int = 0
    flagged: int = 0  # verdicts
    unchecked: int = 0  # verdicts; or 1 if there was nothing to check, and no abstention either

    @classmethod
    def of(cls, outcome: Result | Failure) -> "Counts":
        """Count a result's citations and claims."""
        if isinstance(outcome, Failure):
            return cls()
        citations, claims = outcome.citations, outcome.claims
        on_claim = defaultdict[int | None, set[str | None]](set)
        for citation in citations:
            on_claim[citation.claim].add(citation.verdict)
        holding = {n for n, claim in enumerate(claims) if claim.verdict in ("ok", None)}
        verdicts = [one.verdict for one in citations] + [one.verdict for one in claims if one.verdict]
        abstained = outcome.status == "abstained"
        return cls(
            read=1,
            abstained=abstained,
            citations=len(citations),
            precise=sum(one.verdict == "ok" and one.claim in holding for one in citations),
            wrong=max((1 if one.risk is None else one.risk for one in citations if _is_clearly_wrong(one)), default=0),
            claims=len(claims),
            cited=sum(one.cited for one in claims),
            supported=sum(one.verdict == "ok" for one in claims),
            backed=sum(one.cited and one.verdict == "ok" for one in claims),
            sound=sum((on_claim[n] | {claim.verdict}) - {None} == {"ok"} for n, claim in enumerate(claims)),
            characters=sum(one.end - one.start for one in claims),
            verdicts=len(verdicts),
            flagged=sum(verdict in FLAGS for verdict in verdicts),
            unchecked=verdicts.count("unchecked") if verdicts else not abstained,
        )


def _is_clearly_wrong(citation: Citation) -> bool:
    return citation.verdict in FLAGS and (citation.verdict != "suspect" or (citation.risk or 0) >= CLEARLY_WRONG)


class Run:
    """The counts and groups of a file's results, gathered as they come. `by` is a key of their `meta`."""

    def __init__(self, name: str, by: str | None = None) -> None:
        self.name, self.by = name, by
        self.ids: list[str | None] = []
        self.questions: list[bytes | None] = []  # a digest of each, where it was kept
        self.groups: list[str | None] = []
        self.detectors: dict[tuple[str, float, float | None], DetectorStamp] = {}
        self.tells_abstentions = True  # results that were stored without a status do not
        self.escalated = False
        self._counts = array("d")
        self._names: dict[str, str] = {}
        self._keys: dict[str, None] = {}

    def add(self, outcome: Result | Failure) -> Counts:
        """Count one record's outcome."""
        self._counts.extend(counts := Counts.of(outcome))
        self.ids.append(outcome.id)
        asked = " ".join((outcome.question or "").split()) if isinstance(outcome, Result) else ""
        self.questions.append(hashlib.sha256(asked.encode(errors="replace")).digest()[:12] if asked else None)
        self.groups.append(self._group(outcome.meta or {}) if self.by is not None else None)
        if isinstance(outcome, Result):
            stamp = outcome.detector
            self.detectors.setdefault((stamp.hash, stamp.threshold, stamp.claim_threshold), stamp)
            self.tells_abstentions &= "status" in outcome.model_fields_set
            self.escalated |= any((claim.decided_by or "").startswith("endpoint") for claim in outcome.claims)
        return counts

    def table(self) -> Table:
        """Give the counts as columns."""
        columns = np.dtype([(name, np.float64) for name in Counts._fields])
        return np.array(self._counts, dtype=np.float64).view(columns).view(np.recarray)

    @property
    def judges_claims(self) -> bool:
        """Whether every result has verdicts on its claims."""
        return all(stamp.claim_threshold is not None for stamp in self.detectors.values())

    def _group(self, meta: dict[str, Any]) -> str | None:
        if len(self._keys) < _MOST_GROUPS:
            self._keys |= dict.fromkeys(key for key, value in meta.items() if value is not None)
        if (value := meta.get(self.by or "")) is None or not str(value).strip():
            return None
        is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
        name = (as_id(value) if is_plain else json.dumps(value, ensure_ascii=False, sort_keys=True))[:_LONGEST_NAME]
        if name not in self._names and len(self._names) == _MOST_GROUPS:
            raise CitetraceError(f"{self.name}: {self.by!r} has over {_MOST_GROUPS:,} values, too many to group by")
        return self._names.setdefault(name, name)


def require_key(*runs: Run) -> None:
    """Refuse to group by a key that no result has."""
    by = runs[0].by
    if by is not None and not any(group is not None for run in runs for group in run.groups):
        kept = list(dict.fromkeys(key for run in runs for key in run._keys))
        others = f", or choose from {', '.join(kept[:10])}" if kept else ""
        raise CitetraceError(f"{runs[-1].name}: no result has a value for {by!r}; check with --keep {by}{others}")


def take(table: Table, rows: NDArray[np.intp] | list[int]) -> Table:
    """Pick some answers' counts."""
    return cast(Table, table[rows])


def members(groups: Iterable[str | None]) -> dict[str, NDArray[np.intp]]:
    """Give the rows of each group, in the order of the groups' names, and of their values if they are numbers."""
    rows = defaultdict(list)
    for row, group in enumerate(groups):
        rows[NO_GROUP if group is None else group].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows, key=_order)}


def _order(name: str) -> tuple[float, str]:
    return float(name) if _NUMBER.fullmatch(name) else math.inf, name
