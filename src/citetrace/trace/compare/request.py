"""`compare`: validate what is to be compared, before torch is imported, and then run the comparison."""

import warnings
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from citetrace import defaults
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn, open_bytes
from citetrace.trace.compare.comparison import Comparison
from citetrace.trace.compare.explainers import choose_methods
from citetrace.trace.compare.setup import Setup
from citetrace.trace.compare.sheets import read_scores
from citetrace.trace.compare.suites.catalogue import load_suite


def compare(
    suite: str | Path | Iterable[Any],
    *,
    models: Any = defaults.MODEL,
    tokenizer: Any = None,
    methods: str | Sequence[str] = "all",
    limit: int | None = None,
    checks: bool = False,
    form: str | None = None,
    data: str | Path | None = None,
    autoencoder: str | Path | None = None,
    judge_models: str | Sequence[str] = (),
    url: str | None = None,
    people: str | Path | None = None,
    seed: int = 0,
    resamples: int = defaults.RESAMPLES,
    device: str = "auto",
    precision: str = "float32",
    cache: str | Path | None = None,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> Comparison:
    """Measure how faithful DST and its rivals are on the same prompts.

    Args:
        suite: "racing-thoughts", "shortcuts", "planted" or "halogen"; or a file, a DataFrame or a list of items.
        models: A Hub name, a folder or a loaded model, or a list of them. They are loaded one at a time.
        methods: Explainers' names, or "all", "reference" or "none"; as a list, or with commas between.
        limit: Measure only the first items.
        checks: Trace each error again with another seed, and with shuffled weights.
        form: For racing-thoughts, "completion" or "yes-no".
        data: For halogen, the file of its prompts.
        autoencoder: A sparse autoencoder's safetensors; by default one is trained.
        judge_models: The chat models that rate each explanation. The first also verifies halogen's facts.
        url: Ask the judges at this endpoint, not on this machine.
        people: A sheet from `Comparison.save_sheet`, with people's scores.
        cache: The folder where finished work is kept, so that a stopped run resumes.
        progress: Wraps the work, given its items, their number and a description.
        warn: Is told each warning; by default `warnings.warn`.

    The other options are those of `Tracer`.
    """
    warn = warn or warnings.warn
    for name, (value, least) in {"limit": (limit, 1), "seed": (seed, 0), "resamples": (resamples, 2)}.items():
        if not (isinstance(value, int) and value >= least) and (name, value) != ("limit", None):
            raise CitetraceError(f"{name} must be a whole number of {least} or more, not {value!r}")
    names, models, judges = choose_methods(methods), _distinct(models), _distinct(judge_models)
    if not models:
        raise CitetraceError("name at least one model")
    if url and not judges:
        raise CitetraceError("--url goes with --judge-model")
    if autoencoder:
        with open_bytes(Path(autoencoder)):
            pass
    setup = Setup(
        suite=str(suite) if isinstance(suite, str | PathLike) else "prompts",
        items=load_suite(suite, data=Path(data) if data else None, form=form, seed=seed, warn=warn),
        limit=limit,
        methods=names,
        checks=checks,
        seed=seed,
        resamples=resamples,
        cache=Path(cache or defaults.cache_folder()),
        autoencoder=Path(autoencoder) if autoencoder else None,
        people=Path(people) if people else None,
        scores=read_scores(Path(people), warn) if people else {},
    )

    from citetrace.trace.compare.compare import load_in_turn, run_suite, with_judges

    loaded = load_in_turn(models, tokenizer=tokenizer, device=device, precision=precision)
    setup = with_judges(setup, judges, url, device=device, precision=precision, warn=warn)
    return run_suite(setup, loaded, progress or (lambda items, *_: items))


def _distinct(given: Any) -> list[Any]:
    listed = given if isinstance(given, list | tuple) else [given]
    return list(dict.fromkeys(str(one) if isinstance(one, PathLike) else one for one in listed))
