"""The default detector as a judge. Unlike the others, it reads each claim in its context."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from citetrace.check.assessments import Assessor
from citetrace.check.detector import load_detector
from citetrace.check.intake import Intake
from citetrace.check.matching import load_models
from citetrace.errors import CitetraceError
from citetrace.records import Support
from citetrace.study.encodings import CachedLoader
from citetrace.study.judging.labelling import Cited


def verifier_supports(
    citations: Sequence[Cited], name: str, intake: Intake, cache: Path, *, device: str, precision: str | None
) -> Iterator[Support | None]:
    """Give `none` to what `check` flags, `full` where it flags nothing, and None to what it cannot read."""
    detector = load_detector(name)
    if not detector.verifier:
        raise CitetraceError(f"detector '{name}' has no verifier, so it cannot be a judge")
    loader = partial(CachedLoader, folder=cache)
    scorers = load_models(name, detector, device=device, precision=precision, loader=loader).scorers()
    for cited in citations:
        answer, assessor = intake.answer(cited.record), Assessor(detector, detector.thresholds(), scorers)
        mention = next(one for one in answer.parsed.mentions if one.span == cited.span)
        if answer.obstacle(mention):
            yield None
            continue
        assessor.read([query := answer.about_citation(mention)])
        one = assessor[query]
        if isinstance(one, str):
            yield None
        else:
            yield "none" if one.flags_citation else "partial" if one.flags_claim or query.beside else "full"
