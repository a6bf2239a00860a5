"""The public way to trace an answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from citetrace import defaults
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.records import Record, validate
from citetrace.trace.case import Case, prepare
from citetrace.trace.citations import citation_case
from citetrace.trace.inquiry import Inquiry
from citetrace.trace.lab import Lab
from citetrace.trace.request import Request, find_citation, make_request
from citetrace.traces import Drift, Importance, Network, Subsequence, Trace, TracedCitation


class Tracer:
    """Says why a model gave the answer that it gave.

    Args:
        model: A Hub name, a folder or a loaded model. A loaded model is never changed.
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: "float32", "bfloat16" or "float16". A loaded model keeps its own.
        resamples: How many sets of neutral words each effect is averaged over. Time grows in proportion.

    One tracer may be shared between threads; their forward passes take turns.
    """

    def __init__(
        self,
        model: ModelSource = defaults.MODEL,
        *,
        tokenizer: StockTokenizer | None = None,
        device: str = "auto",
        precision: str = "float32",
        resamples: int = defaults.RESAMPLES,
    ) -> None:
        if resamples < 2:
            raise CitetraceError("at least 2 resamples are needed to tell an effect from noise")
        self._model = load(model, tokenizer=tokenizer, device=device, precision=precision)
        self._resamples = resamples

    def explain(
        self,
        prompt: str,
        expected: str | None = None,
        *,
        raw: bool = False,
        trigger: Sequence[str] = (),
        context: Sequence[str] = (),
        senses: Mapping[str, Sequence[str]] | None = None,
        paraphrases: Sequence[str] = (),
        source_pair: Sequence[str] = (),
        donor: str | None = None,
        seed: int = 0,
    ) -> Trace:
        """Run all four stages, find the three layers and the failure class, and try the repair.

        Args:
            expected: The right answer. Without it, the model's answer is traced against its strongest rival.
            raw: Continue the prompt as plain text, without the chat template.
            trigger: The words thought to bring the wrong answer; found by search if not given.
            context: The words thought to bring the right one; by default all other content words.
            senses: For an ambiguous word, its right and wrong sense: `{"trunk": ("tree", "car")}`.
            paraphrases: Direct ways to ask the same thing, to test for missing knowledge.
            source_pair: The words of an analogy's first pair, unless it reads "A is to B as C is to".
            donor: A prompt that the model gets right and that ends in the same token, to test commitment.
        """
        request = make_request(
            prompt,
            expected,
            raw=raw,
            trigger=trigger,
            context=context,
            senses=senses,
            paraphrases=paraphrases,
            source_pair=source_pair,
            donor=donor,
        )
        return self._inquire(request, seed).trace()

    def explain_citation(
        self,
        record: Mapping[str, Any] | Record,
        citation: int,
        expected: str | None = None,
        *,
        marker: str | None = None,
        limits: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> Trace:
        """Say which source drew the model to a citation, counted from 1, of an answer that this model wrote.

        `expected` is the id that should have been cited; by default the cited id is set against the likeliest other.
        `marker` and `limits` are those of `Checker`.
        """
        checked = validate(record, Record)
        expected = None if expected is None else str(expected).strip()
        case, sources = citation_case(self._model, find_citation(checked, citation, expected, marker, limits))
        inquiry = Inquiry(self._lab(case, seed), Request(case.prompt, expected), sources)
        return inquiry.trace(TracedCitation(record=checked.id, number=citation, source=case.contest.answer.text))

    def importance(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Importance:
        """Stage 1 alone: each word's effect, and the components that carry the strongest. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).importance()

    def drift(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> list[Drift]:
        """Stage 2 alone: what a word means to the model at each layer. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).drifts

    def subsequence(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Subsequence:
        """Stage 3 alone: the trigger. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).roles.report

    def network(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Network:
        """Stage 4 alone: the pathways, DSS and network of each layer. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).network()

    def _inquire(self, request: Request, seed: int) -> Inquiry:
        return Inquiry(self._lab(prepare(self._model, request), seed), request)

    def _lab(self, case: Case, seed: int) -> Lab:
        if not isinstance(seed, int):
            raise CitetraceError(f"the seed must be an integer, not {seed!r}")
        return Lab(self._model, case, seed=seed, resamples=self._resamples)
