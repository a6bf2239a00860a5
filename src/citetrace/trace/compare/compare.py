"""Run a suite on each model, and assemble the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn
from citetrace.io.terminal import count
from citetrace.judges.endpoint import Pacing, endpoint_judge
from citetrace.judges.judge import TRUTH
from citetrace.judges.local import chat_judge
from citetrace.model.loading import ModelSource, identify, load
from citetrace.model.transformer import Transformer
from citetrace.trace.compare import panel
from citetrace.trace.compare.comparison import Comparison
from citetrace.trace.compare.explainers.bench import require_libraries
from citetrace.trace.compare.figures import Named, anova, method_rows, task_rows
from citetrace.trace.compare.findings import SECTIONS, dss_correlations
from citetrace.trace.compare.measuring import Measurer
from citetrace.trace.compare.report import Finding, Measured, Section, Skipped
from citetrace.trace.compare.setup import Setup


def load_in_turn(models: Sequence[ModelSource], **options: Any) -> Iterator[Transformer]:
    """Load each model when it is wanted. A misspelt second one is reported now, and not in an hour."""
    for name in (one for one in models if isinstance(one, str)):
        identify(name)
    names = [one if isinstance(one, str) else getattr(one, "name_or_path", "") or type(one).__name__ for one in models]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise CitetraceError(f"two models are named {twice[0]}; give each its own name_or_path")
    return (load(one, **options) for one in models)


def with_judges(
    setup: Setup, names: Sequence[str], url: str | None, *, device: str, precision: str, warn: Warn
) -> Setup:
    """Add the panel that rates explanations, and for HALoGEN the judge that verifies its facts."""
    if not names:
        return setup
    if url:
        judges = [endpoint_judge(name, url, Pacing(), panel.RUBRIC, warn=warn) for name in names]
        verifier = endpoint_judge(names[0], url, Pacing(), TRUTH, warn=warn)
    else:
        judges = [panel.writing_judge(name, panel.RUBRIC, device=device, precision=precision) for name in names]
        verifier = chat_judge(names[0], TRUTH, device=device, precision=precision)
    return replace(setup, panel=judges, verifier=verifier if setup.suite == "halogen" else None)


def run_suite(setup: Setup, models: Iterable[Transformer], progress: Progress) -> Comparison:
    """Measure every item on each model in turn, have the judges rate the explanations, and compute the statistics."""
    require_libraries(setup.methods)
    setup.cache.mkdir(parents=True, exist_ok=True)
    chosen, revisions, precision = setup.items[: setup.limit], {}, ""
    items: list[Measured] = []
    skipped: list[Skipped] = []
    unanswered: Counter[str] = Counter()
    for model in models:
        revisions[model.name], precision, measurer = model.revision, model.precision, Measurer(model, setup)
        for item in progress(chosen, len(chosen), model.name.rpartition("/")[2]):
            try:
                items.append(measurer.measure(item))
            except Exception as error:  # one item must not cost the hours spent on the others
                cause = str(error) if isinstance(error, CitetraceError) else f"{type(error).__name__}: {error}"
                skipped.append(Skipped(id=item.id, model=model.name, error=cause.partition("\n")[0]))
        unanswered.update(measurer.unanswered)
        del model, measurer  # before the next model loads
    if not items:
        raise CitetraceError(f"{setup.suite}: no item could be measured; {skipped[0].id}: {skipped[0].error}")
    rated = progress(items, len(items), "Judging") if setup.panel else []
    ratings = [rating for item in rated for judge in setup.panel for rating in panel.rate(judge, item, setup.cache)]
    people = list(panel.by_people(items, setup.scores, setup.people))

    by_model = [own for name in revisions if (own := [item for item in items if item.model == name])]
    tests = [anova(own) for own in by_model]
    tasks = [row for own in by_model for row in task_rows(own)]
    found: list[tuple[Section, str | None, Named]] = [("dss", None, dss_correlations(tasks, items))]
    found += [(section, own[0].model, find(own)) for section, find in SECTIONS.items() for own in by_model]
    found.append(("validation", None, panel.agreement(items, [*ratings, *people], len(setup.panel))))
    return Comparison(
        suite=setup.suite,
        models=revisions,
        precision=precision,
        seed=setup.seed,
        resamples=setup.resamples,
        methods=[row for own, test in zip(by_model, tests, strict=True) for row in method_rows(own, test)],
        anova=[test for test in tests if test],
        tasks=tasks,
        findings=[Finding(section=s, model=m, name=n, figure=f) for s, m, named in found for n, f in named if f],
        notes=list(_notes(items, len(setup.panel), len(ratings), unanswered)),
        skipped=skipped,
        items=items,
        ratings=[*ratings, *people],
    )


def _notes(items: Sequence[Measured], judges: int, ratings: int, unanswered: Counter[str]) -> Iterator[str]:
    total, explanations = len(items), [one for item in items for one in item.explanations]
    if unverified := sum(item.behaviour.verdict == "unverified" for item in items):
        yield f"{unverified} of {total} answers are unverified: they count as neither right nor wrong."
    for cause, times in unanswered.most_common(1):
        yield f"{count(unanswered.total(), 'fact check')} got no answer; the next run asks again. For {times}, {cause}."
    if prompted := sum(not item.behaviour.own_words for item in items):
        yield f"In {prompted} of {total} items the model would write neither answer; the likelier counts as its own."
    if senators := [item for item in items if item.task == "R-SEN"]:
        biased = sum(item.behaviour.prior_lead > 0 for item in senators)
        yield (
            f"R-SEN's answer is always no. In {biased} of {len(senators)} items the model leans the same way with "
            "every content word resampled."
        )
    if unexplained := [one.unexplained_variance for one in explanations if one.unexplained_variance is not None]:
        yield f"The autoencoder leaves {fmean(unexplained):.0%} of these prompts' variance unexplained."
    if unread := judges * len(explanations) - ratings:
        yield f"{unread} of the panel's replies could not be read as a score."
    if explanations and not judges:
        yield "No panel of judges was asked."
