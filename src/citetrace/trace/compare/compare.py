"""Run a suite on each model, and sum it up."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn
from citetrace.judges.judge import Judge, Pair, consult
from citetrace.model.transformer import Transformer
from citetrace.trace.compare import panel
from citetrace.trace.compare.explainers.autoencoder import autoencoder_for
from citetrace.trace.compare.figures import anova, method_rows
from citetrace.trace.compare.findings import SECTIONS
from citetrace.trace.compare.measuring import Measurement, Plan
from citetrace.trace.compare.prediction import Named, dss_correlations, task_rows
from citetrace.trace.compare.report import Comparison, Finding, Measured, Section, Skipped
from citetrace.trace.compare.sheets import read_scores
from citetrace.trace.compare.suites.items import Item


@dataclass(frozen=True)
class Setup:
    suite: str
    items: Sequence[Item]  # all of them: the autoencoder is trained on their prompts, whatever the limit
    limit: int | None
    methods: Sequence[str]
    checks: bool
    seed: int
    resamples: int
    cache: Path
    autoencoder: Path | None
    verifier: Judge | None
    panel: Sequence[Judge]
    people: Path | None  # a filled-in sheet
    progress: Progress
    warn: Warn


def compare(setup: Setup, models: Iterable[Transformer]) -> Comparison:
    scores = read_scores(setup.people, setup.warn) if setup.people else {}
    setup.cache.mkdir(parents=True, exist_ok=True)
    chosen, revisions, precision = setup.items[: setup.limit], {}, ""
    items: list[Measured] = []
    skipped: list[Skipped] = []
    for model in models:
        revisions[model.name], precision, plan = model.revision, model.precision, _plan(setup, model)
        for item in setup.progress(chosen, len(chosen), model.name.rpartition("/")[2]):
            try:
                items.append(Measurement(item, plan).finish())
            except Exception as error:  # one item must not cost the hours spent on the others
                cause = str(error) if isinstance(error, CitetraceError) else f"{type(error).__name__}: {error}"
                skipped.append(Skipped(id=item.id, model=model.name, error=cause.partition("\n")[0]))
        del model, plan
    if not items:
        raise CitetraceError(f"{setup.suite}: no item could be measured; {skipped[0].id}: {skipped[0].error}")
    rated = setup.progress(items, len(items), "Judging") if setup.panel else []
    ratings = [rating for item in rated for judge in setup.panel for rating in panel.rate(judge, item, setup.cache)]

    people = list(panel.by_people(items, scores, setup.people))

    by_model = [own for name in revisions if (own := [item for item in items if item.model == name])]
    tests = [anova(own) for own in by_model]
    tasks = [row for own in by_model for row in task_rows(own)]
    findings = _findings("dss", None, dss_correlations(tasks, items))
    for section, find in SECTIONS.items():
        findings += [finding for own in by_model for finding in _findings(section, own[0].model, find(own))]
    findings += _findings("validation", None, panel.agreement(items, [*ratings, *people], len(setup.panel)))
    return Comparison(
        suite=setup.suite,
        models=revisions,
        precision=precision,
        seed=setup.seed,
        resamples=setup.resamples,
        methods=[row for own, test in zip(by_model, tests, strict=True) for row in method_rows(own, test)],
        anova=[test for test in tests if test],
        tasks=tasks,
        findings=findings,
        notes=list(_notes(items, len(setup.panel), len(ratings))),
        skipped=skipped,
        items=items,
        ratings=[*ratings, *people],
    )


def _plan(setup: Setup, model: Transformer) -> Plan:
    def fact_check(statement: str) -> bool | None:
        assert setup.verifier
        (yes,) = consult(setup.verifier, [Pair("", statement)], setup.cache)
        return None if yes is None else yes >= 0.5

    prompts = [(item.prompt, item.raw) for item in setup.items]
    autoencoder = autoencoder_for(model, prompts, setup.autoencoder, setup.cache)
    key = [zlib.crc32(repr(prompts).encode())]
    if setup.autoencoder:
        key = [zlib.crc32(setup.autoencoder.read_bytes()), autoencoder().layer, autoencoder().active]
    return Plan(
        model=model,
        methods=setup.methods,
        checks=setup.checks,
        seed=setup.seed,
        resamples=setup.resamples,
        cache=setup.cache,
        autoencoder=autoencoder,
        autoencoder_key=key,
        fact_check=fact_check if setup.verifier else None,
        fact_check_key=setup.verifier and [setup.verifier.name, setup.verifier.identity],
    )


def _findings(section: Section, model: str | None, found: Named) -> list[Finding]:
    return [Finding(section=section, model=model, name=name, figure=figure) for name, figure in found if figure]


def _notes(items: Sequence[Measured], judges: int, ratings: int) -> Iterator[str]:
    total, explanations = len(items), [one for item in items for one in item.explanations]
    if unverified := sum(item.behaviour.verdict == "unverified" for item in items):
        yield f"{unverified} of {total} answers are unverified: they count as neither right nor wrong."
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
