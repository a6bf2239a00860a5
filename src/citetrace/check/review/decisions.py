"""The file of a review: its entries, and the labelled records that they add up to. docs/formats.md describes it."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT, Warn, decoded_lines, open_bytes
from citetrace.io.records import Frozen, LabelledRecord, Record, Span, Support
from citetrace.io.stored import as_stored

Stratum = Literal["flagged", "doubtful", "passed"]
Verdict = Literal["supported", "partly_supported", "unsupported", "skipped"]

_LONGEST_FIRST_LINE = 200_000_000


class Draw(Frozen):
    """How a claim came to be shown."""

    pool: str  # a hash of the results that it was drawn from, and of the seed
    position: NonNegativeInt  # in the pool's queue
    stratum: Stratum
    sizes: dict[Stratum, NonNegativeInt]  # the claims in each stratum of the pool
    probability: float = Field(gt=0, le=1)  # that any one claim of the stratum had been drawn by then

    @model_validator(mode="after")
    def _stratum_has_claims(self) -> Self:
        if not self.sizes.get(self.stratum):
            raise ValueError("its stratum is empty")
        return self


class _Entry(Frozen):
    format_version: Literal[1] = 1


class Texts(_Entry):
    """An answer with its question and sources, written before the first decision on it."""

    review: Literal["texts"] = "texts"
    key: str
    record: Record


class Decision(_Entry):
    """A person's verdict on one claim, and on each source that it cites."""

    review: Literal["decision"] = "decision"
    key: str  # of its texts
    claim: Span
    verdict: Verdict
    citations: dict[str, Support]
    draw: Draw
    repeated: bool = False  # whether it was taken over from an earlier draw of the same claim

    @property
    def about(self) -> tuple[str, Span]:
        """What tells its claim from all others."""
        return self.key, self.claim


class Undo(_Entry):
    """Takes back a pool's decisions from this position on."""

    review: Literal["undo"] = "undo"
    pool: str
    position: NonNegativeInt


Entry = Texts | Decision | Undo
_ENTRIES: dict[str, type[Entry]] = {"texts": Texts, "decision": Decision, "undo": Undo}


class Weighted(Frozen):
    """A decision, and how much it counts in a rate."""

    decision: Decision
    weight: float


class ReviewedRecord(LabelledRecord):
    """A record of which some claims were decided. Nothing is known of the others."""

    decisions: list[Weighted]


@dataclass
class Review:
    """The decisions that stand, in the order in which they were made, and their texts."""

    texts: dict[str, Record] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        """Apply the next entry of the file."""
        if isinstance(entry, Texts):
            self.texts[entry.key] = entry.record
        elif isinstance(entry, Undo):
            self.decisions = [
                one for one in self.decisions if one.draw.pool != entry.pool or one.draw.position < entry.position
            ]
        elif entry.key in self.texts:
            self.decisions.append(entry)
        else:
            raise CitetraceError("the texts of its answer are missing")

    def of_pool(self, pool: str) -> list[Decision]:
        """List the decisions on one pool's queue."""
        return [one for one in self.decisions if one.draw.pool == pool]

    def verdicts(self) -> dict[tuple[str, Span], Decision]:
        """Give each decided claim's latest decision."""
        return {one.about: one for one in self.decisions if one.verdict != "skipped"}

    def records(self) -> list[ReviewedRecord]:
        """Give the answers with their decisions. A claim that was drawn twice has the sum of its weights."""
        total: dict[tuple[str, Span], float] = defaultdict(float)
        for pool in dict.fromkeys(one.draw.pool for one in self.decisions):
            for one in weigh(self.of_pool(pool)):
                total[one.decision.about] += one.weight
        by_answer, verdicts = defaultdict(list), self.verdicts()
        for about, weight in total.items():
            by_answer[verdicts[about].key].append(Weighted(decision=verdicts[about], weight=weight))
        return [ReviewedRecord(**vars(self.texts[key]), decisions=own) for key, own in by_answer.items()]


def weigh(decisions: Sequence[Decision]) -> list[Weighted]:
    """Weigh one pool's decisions by N / n, their stratum's claims over its decisions, scaled to a mean of 1.

    Until every stratum has a decision they are no sample of the pool, and none is given.
    """
    decided = [one for one in decisions if one.verdict != "skipped"]
    counts = Counter(one.draw.stratum for one in decided)
    if not decided or any(size and not counts[stratum] for stratum, size in decided[0].draw.sizes.items()):
        return []
    scale = len(decided) / sum(decided[0].draw.sizes.values())
    return [
        Weighted(decision=one, weight=scale * one.draw.sizes[one.draw.stratum] / counts[one.draw.stratum])
        for one in decided
    ]


def is_review(path: Path) -> bool:
    """Tell a review's file from one of records, by its first entry."""
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with open_bytes(path) as raw:
        first = next(filter(str.strip, decoded_lines(raw, path, _LONGEST_FIRST_LINE, lambda _: None)), "")
    try:
        return '"review"' in first and {"format_version", "review", "key"} <= json.loads(first).keys()
    except (AttributeError, RecursionError, ValueError):
        return False


def read_review(path: Path, warn: Warn) -> Review:
    """Read a review's file. A last line that was cut short is left out."""
    with open_bytes(path) as raw:
        review, torn = parse_review(decoded_lines(raw, path, -1, warn), path)
    if torn:
        warn(f"{path}: the last line was cut short, and is left out")
    return review


def parse_review(lines: Iterable[str], path: Path) -> tuple[Review, bool]:
    """Add up the lines of a review, and say whether the last one was cut short."""
    review = Review()
    for number, line in enumerate(lines, start=1):
        if not line.strip(" \t\r\n"):
            continue
        try:
            data = json.loads(line)
        except (ValueError, RecursionError):
            if not line.endswith("\n") and _starts_an_entry(line.rstrip("\0")):
                return review, True
            data = None
        place = Path(f"{path}: line {number}")
        if not isinstance(data, dict) or not (shape := _ENTRIES.get(str(data.get("review")))):
            raise CitetraceError(f"{place}: not an entry of a review")
        entry = as_stored(data, shape, place, "an entry of a review")
        try:
            review.add(entry)
        except CitetraceError as error:
            raise CitetraceError(f"{place}: {error}") from None
    return review, False


def _starts_an_entry(text: str) -> bool:
    opening = '{"format_version":1,"review":"'
    return text.startswith(opening) or opening.startswith(text)


def hashes_so_far(path: Path) -> Iterator[str]:
    """Hash a file as it was after each line. A review only grows, so this knows it by any earlier hash."""
    running = hashlib.sha256()
    with path.open("rb") as lines:
        for line in lines:
            running.update(line)
            yield running.hexdigest()
