"""Ask the chosen judge about citations. torch is imported only for a judge that runs on this machine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from citetrace import defaults
from citetrace.check.answers import RecordParser
from citetrace.check.detector import load_detector
from citetrace.check.labelling.labels import JudgedCitation
from citetrace.errors import CitetraceError, describe
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn
from citetrace.io.records import Frozen, Support
from citetrace.judges.endpoint import Pacing, endpoint_judge
from citetrace.judges.judge import Judge, Pair, Trial, consult

_Temperature = Annotated[float, Field(ge=0, le=10)]


class Judging(Frozen):
    """The arguments of `label` that say whom to ask, and how."""

    judge: Literal["verifier", "nli", "chat", "endpoint", "people"]
    model: str | None
    url: str | None
    sample: PositiveInt | None
    seed: NonNegativeInt
    runs: PositiveInt
    temperatures: list[_Temperature] = Field(min_length=1)
    timeout: PositiveFloat
    retries: NonNegativeInt
    requests_per_minute: PositiveFloat | None
    concurrency: PositiveInt
    device: str
    precision: str | None
    cache: Path

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Validate the arguments, and fill in their defaults."""
        model, heat = given["model"], given["temperatures"]
        filled = {
            "judge": given["judge"] or ("nli" if model else "verifier"),
            "model": str(model) if isinstance(model, Path) else model,
            "temperatures": [heat] if isinstance(heat, int | float) else heat,
            "cache": given["cache"] or defaults.cache_folder(),
        }
        try:
            judging = cls.model_validate({**given, **filled})
        except ValidationError as error:
            raise CitetraceError(describe(error)) from None
        if (judging.judge == "endpoint") != (judging.url is not None) or (judging.url and not model):
            raise CitetraceError("the judge 'endpoint', a url and a model go together")
        return judging

    @property
    def trials(self) -> list[Trial]:
        """Each run at each temperature."""
        return [Trial(heat, run) for heat in dict.fromkeys(self.temperatures) for run in range(self.runs)]


@dataclass(frozen=True)
class Judged:
    """What a judge said."""

    name: str
    supports: dict[str, Support]  # by the citations' keys
    verdicts: list[list[bool | None]] = field(default_factory=list)  # [citations][trials]
    causes: list[str] = field(default_factory=list)  # one for each citation that has no label


def ask(
    how: Judging, citations: Sequence[JudgedCitation], parser: RecordParser, progress: Progress, warn: Warn
) -> Judged:
    """Ask whether the source attests the claim, for each citation in each trial."""
    if how.judge == "verifier":
        said = list(progress(_by_verifier(how, citations, parser), len(citations), "Judging"))
        return Judged(
            f"verifier:{Path(how.model or 'default').stem}",
            {cited.key: support for cited, support in zip(citations, said, strict=True) if support},
            [[None if support is None else support != "none"] * len(how.trials) for support in said],
            ["the verifier could not read that text"] * said.count(None),
        )
    judge, pairs = _judge(how, warn), [Pair.of(citation.source, citation.claim) for citation in citations]
    trials: list[list[bool | None]] = []
    causes: list[str] = []
    for trial in how.trials:
        answers = consult(judge, pairs, how.cache, trial, (lambda _: None) if trials else causes.append)
        shown = zip(pairs, progress(answers, len(pairs), "Judging"), strict=True)
        trials.append([judge.verdict(pair, probability, trial) for pair, probability in shown])
    # A yes is to "all or a part", so it vouches for no more than a part.
    firsts = ((cited.key, yes) for cited, yes in zip(citations, trials[0], strict=True) if yes is not None)
    supports: dict[str, Support] = {key: "partial" if yes else "none" for key, yes in firsts}
    return Judged(judge.name, supports, [list(of_one) for of_one in zip(*trials, strict=True)], causes)


def _judge(how: Judging, warn: Warn) -> Judge:
    if how.url and how.model:
        pacing = Pacing(how.timeout, how.retries, how.requests_per_minute, how.concurrency)
        return endpoint_judge(how.model, how.url, pacing, warn=warn)
    from citetrace.judges.local import chat_judge, nli_judge

    local = nli_judge if how.judge == "nli" else chat_judge
    return local(how.model or defaults.JUDGE_MODELS[how.judge], device=how.device, precision=how.precision or "float32")


def _by_verifier(how: Judging, citations: Sequence[JudgedCitation], parser: RecordParser) -> Iterator[Support | None]:
    """Give `none` to what `check` flags, `full` where it flags nothing, and None to what it cannot read."""
    if not (detector := load_detector(how.model or "default")).verifier:
        raise CitetraceError(f"detector '{how.model}' has no verifier, so it cannot be a judge")
    from citetrace.check.scorers.loading import load_models
    from citetrace.check.scorers.runtime import Runtime
    from citetrace.check.scorers.scorer import score_together
    from citetrace.check.verdicts import Rules

    runtime = Runtime(None, None, how.device, how.precision, cache=how.cache)
    rules, scorers = Rules(detector), load_models(detector, runtime).scorers
    for cited in citations:
        answer = parser.answer(cited.record)
        mention = next(one for one in answer.parsed.mentions if one.span == cited.span)
        query = answer.about_citation(mention)
        one = answer.unreadable_reason(mention) or rules.assess(query, score_together(scorers, [query])[0])
        if isinstance(one, str):
            yield None
        else:
            yield "none" if one.flags_citation else "partial" if one.flags_claim or query.co_cited else "full"
