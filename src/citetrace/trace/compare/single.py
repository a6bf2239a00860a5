"""One method on one prompt, for `explain --method`."""

from pathlib import Path

from citetrace.model.transformer import Transformer
from citetrace.trace.case import prepare
from citetrace.trace.compare.explainers.autoencoder import autoencoder_for
from citetrace.trace.compare.explainers.bench import Bench
from citetrace.trace.compare.report import Explained
from citetrace.trace.compare.suites.catalogue import shipped_items
from citetrace.trace.request import Request


def explain_by(
    method: str,
    model: Transformer,
    request: Request,
    *,
    seed: int,
    resamples: int,
    autoencoder: Path | None,
    cache: Path,
) -> Explained:
    coder = autoencoder_for(model, [(item.prompt, item.raw) for item in shipped_items()], autoencoder, cache)
    bench = Bench(model, prepare(model, request), coder, seed=seed, resamples=resamples)
    header = {"model": model.name, "revision": model.revision, "seed": seed}
    return Explained.model_validate(dict(bench.answered) | header | {"explanation": bench.scored(method)})
