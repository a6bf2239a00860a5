"""A TopK sparse autoencoder (Gao et al. 2024) on the residual stream after one block."""

import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import embedding_bag, linear, normalize

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.io.stored import digest, write_atomically
from citetrace.model.runs import Run
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.trace.case import encode_prompt
from citetrace.trace.concepts import content_words, group
from citetrace.trace.interventions import CachedPrompt, Fillers

STATES = 100_000
_FORMAT_VERSION = "1"
_WIDTH = 4
_ACTIVE = 16
_EPOCHS = 3
_BATCH = 512
_LEARNING_RATE = 3e-3
_RESAMPLED = 0.3
# As EleutherAI's sparsify names them.
_TENSORS = ("encoder.weight", "encoder.bias", "W_dec", "b_dec")


@dataclass(frozen=True)
class Autoencoder:
    """A trained autoencoder for the states after `layer`, with `active` features per state."""

    layer: int
    active: int
    encoder: Tensor  # [features, hidden]
    thresholds: Tensor  # [features]
    decoder: Tensor  # [features, hidden]
    centre: Tensor  # [hidden]

    def encode(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Find the activations and the indices of each state's features, both [states, active]."""
        return linear(states - self.centre, self.encoder, self.thresholds).relu().topk(self.active)

    def residual(self, states: Tensor) -> Tensor:
        """Compute the reconstruction error: [states, hidden]."""
        strengths, features = self.encode(states)
        return states - self.centre - embedding_bag(features, self.decoder, per_sample_weights=strengths, mode="sum")

    def save(self, path: Path) -> None:
        """Write a safetensors file, atomically."""
        tensors = dict(zip(_TENSORS, (self.encoder, self.thresholds, self.decoder, self.centre), strict=True))
        metadata = {"format_version": _FORMAT_VERSION, "layer": str(self.layer), "k": str(self.active)}
        write_atomically(path, save(tensors, metadata))

    @classmethod
    def load(cls, path: Path, model: Transformer) -> Self:
        """Read a file from `save`, or sparsify's `layers.N/sae.safetensors` with its `cfg.json`."""
        try:
            with safe_open(path, "pt") as stored:
                settings = stored.metadata() or {}
                tensors = [stored.get_tensor(name).float() for name in _TENSORS]
            if "k" not in settings:
                named = re.fullmatch(r"(?:layers|h)\.(\d+)", path.resolve().parent.name)
                settings = json.loads(path.with_name("cfg.json").read_bytes()) | {"layer": named and named[1]}
            loaded = cls(int(settings["layer"]), int(settings["k"]), *tensors)
        except (OSError, KeyError, SafetensorError, TypeError, ValueError):
            wanted = f"{', '.join(_TENSORS)}, and metadata for layer and k"
            raise CitetraceError(f"{path}: not an autoencoder: it must be safetensors with {wanted}") from None
        features, hidden = tensors[1].numel(), model.hidden_size
        shapes = [(features, hidden), (features,), (features, hidden), (hidden,)]
        if [t.shape for t in tensors] != shapes or loaded.layer not in range(model.layers):
            raise CitetraceError(f"{path}: its width or its layer does not fit {model.name}")
        if not 0 < loaded.active <= features:
            raise CitetraceError(f"{path}: k must be from 1 to its {features} features")
        return loaded


def autoencoder_for(
    model: Transformer, prompts: Sequence[tuple[str, bool]], given: Path | None, folder: Path
) -> Callable[[], Autoencoder]:
    """Make a getter that trains an autoencoder when first called. A given file is read, and checked, at once."""
    if given:
        loaded = Autoencoder.load(given, model)
        return lambda: loaded
    return cache(lambda: _trained(model, prompts, folder))


def _trained(model: Transformer, prompts: Sequence[tuple[str, bool]], folder: Path) -> Autoencoder:
    """Load from the cache, or train on the middle layer's states for these (prompt, raw) pairs."""
    path = folder / f"autoencoder-{digest([_FORMAT_VERSION, STATES, model.checksum, prompts])}.safetensors"
    try:
        return Autoencoder.load(path, model)
    except CitetraceError:
        layer = (model.layers - 1) // 2
        trained = train(_states(model, layer, prompts), layer)
    folder.mkdir(parents=True, exist_ok=True)
    trained.save(path)
    return trained


@torch.enable_grad()
def train(states: Tensor, layer: int) -> Autoencoder:
    """Train an autoencoder on [states, hidden] by minimising the mean squared reconstruction error."""
    rng = torch.Generator().manual_seed(0)
    centre, size = states.mean(0), states.std(0).mean()
    states = (states - centre).div_(size)
    decoder = normalize(torch.randn(_WIDTH * states.shape[1], states.shape[1], generator=rng))
    weights = [part.requires_grad_() for part in (decoder.clone(), torch.zeros(len(decoder)), decoder)]
    learning = Autoencoder(layer, min(_ACTIVE, len(decoder)), weights[0], weights[1], decoder, 0 * centre)
    batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(states), generator=rng).split(_BATCH)]
    optimiser = torch.optim.Adam(weights, _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, len(batches))
    for rows in batches:
        optimiser.zero_grad()
        learning.residual(states[rows]).square().mean().backward()
        optimiser.step()
        schedule.step()
        decoder.data = normalize(decoder.data)
    encoder, thresholds, decoder = (part.detach() for part in weights)
    return Autoencoder(layer, learning.active, encoder, thresholds * size, decoder, centre)


def _states(model: Transformer, layer: int, prompts: Sequence[tuple[str, bool]]) -> Tensor:
    """Collect states, leaving out the first token and the chat template's opening, which never vary."""
    shallow = model.first_layers(layer + 1)
    opening = CachedPrompt(shallow, encode_prompt(model, "").tokens.ids or [0])
    states, filled = torch.empty(STATES, model.hidden_size), 0
    runs = (opening.shorten(Run(ids, stream_after=layer)) for ids in _variations(model, prompts))
    for batch in batched(runs, lambda run: len(run.tokens), PASS_TOKENS):
        for run, output in zip(batch, shallow.run(batch), strict=True):
            assert output.stream is not None
            found = output.stream[not run.start :][: STATES - filled]
            states[filled : filled + len(found)] = found
            filled += len(found)
        if filled == STATES:
            break
    return states


def _variations(model: Transformer, prompts: Sequence[tuple[str, bool]]) -> Iterator[tuple[int, ...]]:
    """Yield the prompts endlessly, with some of their words resampled."""
    rng, usable = random.Random(0), []
    for prompt, raw in rng.sample(prompts, len(prompts)):
        passage = encode_prompt(model, prompt[:PASS_TOKENS], chat=not raw)
        words = group(passage.mentions(content_words(passage.shown)))
        usable.append((passage.tokens.ids, words, Fillers(model.tokenizer, words, (), seed=-1)))
    for draw in count():
        for ids, words, fillers in usable:
            yield fillers.replace(ids, [word for word in words if rng.random() < _RESAMPLED], draw)
