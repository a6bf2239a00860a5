"""Keep the verifier's encodings and the sources' embeddings on disk, so that a probe can be fitted many times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from citetrace.check.scorers.verifier import Loader
from citetrace.check.settings import Pinned
from citetrace.model.cross_encoder import CrossEncoder, Encoding
from citetrace.model.sentence_encoder import SentenceEncoder
from citetrace.study.cache import digest, load_arrays, save_arrays

_FORMAT_VERSION = 1

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class CachedLoader(Loader):
    folder: Path

    def cross_encoder(self, model: Pinned) -> CrossEncoder:
        return CachedCrossEncoder(model.name, model.revision, **vars(self))

    def sentence_encoder(self, model: Pinned) -> SentenceEncoder:
        return CachedSentenceEncoder(model.name, model.revision, **vars(self))


class CachedCrossEncoder(CrossEncoder):
    def __init__(self, name: str, revision: str | None, *, device: str, precision: str, folder: Path) -> None:
        super().__init__(name, revision, device=device, precision=precision)
        self._folder = folder

    def encode(self, premise: str, hypothesis: str) -> Encoding:
        key = [self.fingerprint, self.revision, self.precision, self.kept_layers, premise, hypothesis]
        return Encoding(**_cached(self._folder, key, lambda: vars(CrossEncoder.encode(self, premise, hypothesis))))


class CachedSentenceEncoder(SentenceEncoder):
    def __init__(self, name: str, revision: str | None, *, device: str, precision: str, folder: Path) -> None:
        super().__init__(name, revision, device=device, precision=precision)
        self._folder, self._key = folder, [name, self.revision, precision]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return _cached(self._folder, [self._key, texts], lambda: {"vectors": SentenceEncoder.embed(self, texts)})[
            "vectors"
        ]


def _cached(folder: Path, key: object, compute: Callable[[], Arrays]) -> Arrays:
    path = folder / f"{digest([_FORMAT_VERSION, key])}.safetensors"
    if (arrays := load_arrays(path)) is None:
        save_arrays(path, arrays := compute())
    return arrays
