"""Check answers: parse them, ask of each claim whether its sources support it, score, decide and repair."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from citetrace.check.answers import Answer, Query, RecordParser, batches
from citetrace.check.detector import load_detector
from citetrace.check.escalation import Escalation
from citetrace.check.result import Result
from citetrace.check.scorers.loading import Models, load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Assessed, score_together
from citetrace.check.verdicts import Rules
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.model.transformer import Transformer


def check_answers(
    answers: Sequence[Answer], rules: Rules, models: Models, escalation: Escalation | None = None
) -> list[Result]:
    """Give each parsed answer its result."""
    assessed: Assessed = {}

    def assess(queries: Iterable[Query]) -> None:
        fresh = [query for query in dict.fromkeys(queries) if query not in assessed]
        assessed.update(zip(fresh, map(rules.assess, fresh, score_together(models.scorers, fresh)), strict=True))

    # Score each citation and each claim against a passage of its sources, and calibrate the scores into risks.
    assess(query for answer in answers for query in rules.queries(answer))
    # Let the user's LLM overrule the claims near the threshold.
    failures = [escalation.review(rules.claims(answer), assessed) if escalation else [] for answer in answers]
    # Score what is flagged against the few other sources that might support it.
    flagged = dict.fromkeys(query for answer in answers for query in rules.flagged(answer, assessed))
    alternatives = {query: models.scorers[0].alternatives(query) for query in flagged}
    assess(chain.from_iterable(alternatives.values()))
    # Give the verdicts, and point citations to better sources.
    return [
        rules.result(answer, assessed, alternatives, [*models.warnings, *rules.warnings(answer), *failed])
        for answer, failed in zip(answers, failures, strict=True)
    ]


class Checker:
    """Says which citations and claims of an answer should not be trusted, and repairs what it can.

    Args:
        detector: "default", "fast", "reread", "reread-fast", "factum", or a file made by `citetrace fit`.
        max_false_alarms: The share of good citations, and of good claims, that may be flagged; 0.1 by default.
        citations_only: Give no verdicts on claims, and seek no better sources.
        marker: A regular expression for markers in a style of your own; its first group holds the ids.
        first_id: The number of the first source, where sources have no ids.
        limits: Other limits on one record, by name, as in `{"sources": 5000}`.
        model: Where to find the detector's language model, if not under its own name: a Hub name, a folder or a
            loaded model. A loaded model is never changed. Any model but the detector's own is refused. "default"
            and "fast" have no language model; given one, they stand for "reread" and "reread-fast".
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: By default the verifier runs in "bfloat16" on a CPU that has it, "int8" on other x86 CPUs,
            "float16" on a GPU, and else in "float32", which is the reference. A language model runs in "float32"
            on a CPU, and elsewhere in the precision that the detector was fitted in.
        attention_mb: The most memory that attention weights may take.
        escalate: The base URL of an OpenAI-compatible endpoint, which then decides the claims near the threshold.
        escalate_model: The model to ask there.
        escalate_share: The greatest share of this checker's claims that may be sent; 0.2 by default.

    One checker may be shared between threads; their forward passes take turns.
    """

    def __init__(
        self,
        detector: str | Path = "default",
        *,
        max_false_alarms: float | None = None,
        citations_only: bool = False,
        marker: str | None = None,
        first_id: int = 1,
        limits: Mapping[str, int] | None = None,
        model: ModelSource | None = None,
        tokenizer: StockTokenizer | None = None,
        device: str = "auto",
        precision: str | None = None,
        attention_mb: float = ATTENTION_MB,
        escalate: str | None = None,
        escalate_model: str | None = None,
        escalate_share: float | None = None,
    ) -> None:
        self._parser = RecordParser.of(marker, first_id, limits)
        self._rules = Rules(load_detector(detector, model), max_false_alarms, citations_only=citations_only)
        self._escalation = Escalation.of(escalate, escalate_model, escalate_share, self._rules.claim_threshold)
        # Last, so that a bad option is refused before the models load.
        self._models = load_models(self._rules.detector, Runtime(model, tokenizer, device, precision, attention_mb))

    def check(
        self,
        record: Any = None,
        /,
        *,
        question: str = "",
        sources: Any = None,
        answer: Any = None,
        prompt: str | None = None,
        id: str | None = None,
    ) -> Result:
        """Check one answer, given as a record in any known shape, or field by field.

        A source is `{"id", "title", "text"}`, a string, or a framework's document. A LlamaIndex response or a
        Haystack answer holds its own sources. `prompt` is the exact prompt; only a replay detector reads it.
        """
        given = {"id": id, "question": question or None, "prompt": prompt}
        if record is not None and (sources is not None or answer is not None):
            raise CitetraceError("give either a record, or its sources and answer")
        if record is None and (sources is not None or isinstance(answer, str | None)):
            given |= {"sources": sources, "answer": answer}
            fields = {}
        else:
            fields = self._parser.answer(answer if record is None else record).record.model_dump()
        fields |= {name: value for name, value in given.items() if value is not None}
        return check_answers([self._parser.answer(fields)], self._rules, self._models, self._escalation)[0]

    def __call__(self, record: Any) -> Result:
        """Check one record, so that a checker can be a step in a LangChain chain."""
        return self.check(record)

    def check_many(self, records: Iterable[Any], *, start: int = 1) -> Iterator[Result | Failure]:
        """Check records as they come, in batches and in order.

        A bad record yields a `Failure` in its place, whose message numbers the records from `start`.
        """
        if isinstance(records, str | Path | Mapping):
            raise CitetraceError(f"check_many takes an iterable of records, not a {type(records).__name__}")
        items = (self._parser.answer_or_failure(record, number) for number, record in enumerate(records, start))
        return chain.from_iterable(map(self._check_batch, batches(items)))

    def _check_batch(self, batch: list[Answer | Failure]) -> list[Result | Failure]:
        answers = [item for item in batch if isinstance(item, Answer)]
        results = iter(check_answers(answers, self._rules, self._models, self._escalation))
        return [next(results) if isinstance(item, Answer) else item for item in batch]


def served_model(checker: Checker) -> tuple[str, Transformer | None]:
    """Name a checker's main model, and give its language model for a tracer to share."""
    internal = checker._models.internal
    return (internal.model.name, internal.model) if internal else (checker._rules.detector.main_model.name, None)
