"""A review under way: show the next claim, save a decision, take one back."""

from collections.abc import Collection
from pathlib import Path

from citetrace.check.review.cards import Card, as_checked, card_of
from citetrace.check.review.decisions import Decision, Entry, Texts, Undo, Verdict
from citetrace.check.review.log import ReviewLog
from citetrace.check.review.pool import Pool, draw_pool
from citetrace.check.review.rates import Rates, rates
from citetrace.errors import CitetraceError
from citetrace.io.files import Options
from citetrace.io.records import Span, Support
from citetrace.io.stored import digest

# More than anyone decides at one sitting. The next sitting draws on from there.
_CLAIMS_AT_ONCE = 1000


class Session:
    """A pool's queue and the file of its decisions. The file alone says how far the review has come."""

    def __init__(self, pool: Pool, log: ReviewLog) -> None:
        self.pool, self.log = pool, log
        self._take_over()

    @classmethod
    def open(cls, results: Path, output: Path, answers: Path | None, options: Options, seed: int = 0) -> "Session":
        """Start a review, or go on with the one in `output`. Bad results leave no file behind."""
        earlier = output.read_bytes().count(b"\n") if output.is_file() else 0
        pool = draw_pool(results, answers, options, seed=seed, most=_CLAIMS_AT_ONCE + earlier)
        log = ReviewLog(output, options.warn)
        if log.review.decisions and not log.review.of_pool(pool.name):
            options.warn(f"{output} was begun on other results; its decisions stay, and a new sample is drawn")
        return cls(pool, log)

    @property
    def decisions(self) -> list[Decision]:
        """The decisions on this pool, skips among them."""
        return self.log.review.of_pool(self.pool.name)

    @property
    def position(self) -> int:
        """The place in the queue of the claim to decide."""
        return max((one.draw.position + 1 for one in self.decisions), default=0)

    @property
    def last(self) -> Decision | None:
        """The decision that `undo` would take back."""
        return next((one for one in reversed(self.decisions) if not one.repeated), None)

    def card(self) -> Card | None:
        """Give the claim to decide; None at the end of the queue."""
        if self.position >= len(self.pool.queue):
            return None
        candidate = self.pool.queue[self.position].candidate
        return card_of(self.pool.records[candidate.result], self.pool.results[candidate.result], candidate.claim)

    def decide(self, verdict: Verdict, idle: Collection[str] = ()) -> None:
        """Save a verdict on the claim. The `idle` sources back no part of it, or contradict it."""
        if not (card := self.card()):
            raise CitetraceError("there is no claim left to decide")
        if not set(idle) <= card.cited.keys():
            raise CitetraceError("the claim does not cite that source")
        backing = [] if verdict == "unsupported" else [source for source in card.cited if source not in idle]
        if card.cited and not backing and verdict in ("supported", "partly_supported"):
            raise CitetraceError("every source is ruled out, so the claim is not supported; or tick fewer")
        support: Support = "full" if verdict == "supported" and len(backing) == 1 else "partial"
        citations: dict[str, Support] = {source: support if source in backing else "none" for source in card.cited}
        texts, claim = self._about(self.position)
        draw = self.pool.queue[self.position].draw
        entries: list[Entry] = [] if texts.key in self.log.review.texts else [texts]
        citations = {} if verdict == "skipped" else citations
        self.log.append(*entries, Decision(key=texts.key, claim=claim, verdict=verdict, citations=citations, draw=draw))
        self._take_over()

    def undo(self) -> None:
        """Take back the last decision, so that its claim is shown again."""
        if not self.last:
            raise CitetraceError("there is nothing to undo")
        self.log.append(Undo(pool=self.pool.name, position=self.last.draw.position))

    def rates(self) -> Rates:
        """Estimate the rates of the whole pool."""
        return rates(self.decisions, self.log.review.texts)

    def _about(self, position: int) -> tuple[Texts, Span]:
        candidate = self.pool.queue[position].candidate
        result = self.pool.results[candidate.result]
        record, claim = as_checked(self.pool.records[candidate.result], result).record, result.claims[candidate.claim]
        # Without the id, which may be only a line's number.
        key = digest(record.model_dump(include={"question", "sources", "answer"}))
        return Texts(key=key, record=record), Span(start=claim.start, end=claim.end)

    def _take_over(self) -> None:
        """Repeat the verdicts on the next claims, if they have one. Leaving them out would bias the sample."""
        verdicts, repeated = self.log.review.verdicts(), []
        for position in range(self.position, len(self.pool.queue)):
            texts, claim = self._about(position)
            if not (earlier := verdicts.get((texts.key, claim))):
                break
            repeated.append(earlier.model_copy(update={"draw": self.pool.queue[position].draw, "repeated": True}))
        if repeated:
            self.log.append(*repeated)
