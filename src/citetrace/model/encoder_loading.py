"""Load an encoder. A Hub model is converted once and kept in the cache, and then loads without transformers."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor

from citetrace import defaults
from citetrace.io.records import Frozen
from citetrace.io.stored import digest, replacing
from citetrace.model.bert import Bert, BertConfig, Encoded, Tokenised, Weights
from citetrace.model.conversion import config_of, convert
from citetrace.model.devices import activations_of, find_device, limit_threads
from citetrace.model.interruption import within_memory
from citetrace.model.loading import load_stock_encoder, resolve

# Raise it when the converted tensors change.
_VERSION = 3
_FINGERPRINT_SAMPLES = 256
_LONGEST_WINDOW = 512


class About(Frozen):
    """What is known of an encoder beside its weights."""

    revision: str | None
    fingerprint: str  # of the original weights
    labels: dict[int, str]
    layers: int
    window: int
    bert: BertConfig | None  # None for a layout that only transformers can run


class Encoder(NamedTuple):
    """A loaded encoder. `forward` takes tokenised sequences, and the layers whose states it should keep."""

    about: About
    tokenizer: Tokenizer
    forward: Callable[[Sequence[Tokenised], Sequence[int]], list[Encoded]]
    device: torch.device


@within_memory()
def load_encoder(name: str, revision: str | None, *, classifier: bool, device: str, precision: str) -> Encoder:
    """Load an encoder from the cache, or else from the Hub or a folder. A stale or damaged file is made again."""
    target, dtype = find_device(device), activations_of(precision)
    limit_threads()
    revision = resolve(name, revision)
    path = (
        defaults.cache_folder() / "models" / f"{digest([_VERSION, name, revision, classifier, precision])}.safetensors"
    )
    with suppress(OSError, KeyError, SafetensorError, ValidationError):
        return _assemble(partial(_read, path), target, dtype)

    model, stock_tokenizer = load_stock_encoder(name, revision, classifier=classifier)
    config, tokenizer = model.config, stock_tokenizer.backend_tokenizer
    typed = "token_type_ids" in stock_tokenizer.model_input_names
    about = About(
        revision=revision,
        fingerprint=_fingerprint(model),
        labels=config.id2label,
        layers=config.num_hidden_layers,
        window=window_of(config, stock_tokenizer, _LONGEST_WINDOW),
        bert=config_of(config, classifies=classifier, typed=typed),
    )
    if about.bert is None:
        forward = partial(_stock_forward, model.to(target, dtype), typed)
        return Encoder(about, _plain(tokenizer), forward, target)
    tensors = convert(model, about.bert, about.window, precision)
    tensors |= {"about": _as_tensor(about.model_dump_json()), "tokenizer": _as_tensor(tokenizer.to_str())}
    del model, stock_tokenizer, tokenizer
    # A folder has no revision, and may change. A cache that cannot be written costs only time.
    with suppress(OSError, SafetensorError):
        if revision:
            with replacing(path) as unfinished:
                save_file(tensors, unfinished)
                unfinished.chmod(path.parent.stat().st_mode & 0o666)  # safetensors lets only its owner read it
            tensors.clear()
    return _assemble(tensors.pop if tensors else partial(_read, path), target, dtype)


def window_of(config: Any, tokenizer: Any, longest: int) -> int:
    """Count the tokens that a stock encoder can read, up to `longest`."""
    return int(min(getattr(config, "max_position_embeddings", longest), tokenizer.model_max_length, longest))


def _assemble(weights: Weights, device: torch.device, dtype: torch.dtype) -> Encoder:
    about = About.model_validate_json(weights("about").numpy().tobytes())
    assert about.bert is not None
    tokenizer = _plain(Tokenizer.from_buffer(weights("tokenizer").numpy().tobytes()))
    return Encoder(about, tokenizer, Bert(about.bert, weights, device, dtype), device)


def _read(path: Path, name: str) -> Tensor:
    """Map the file anew for each tensor, so that its pages are released with the tensor."""
    with safe_open(path, "pt") as file:
        tensor: Tensor = file.get_tensor(name)
        return tensor


def _as_tensor(text: str) -> Tensor:
    return torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)


def _plain(tokenizer: Tokenizer) -> Tokenizer:
    """Read a control token's name in a text as text, and pad nothing."""
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    return tokenizer


def _stock_forward(model: Any, typed: bool, batch: Sequence[Tokenised], layers: Sequence[int]) -> list[Encoded]:
    found = []
    for one, wanted in batch:
        inputs = {"input_ids": one.ids} | ({"token_type_ids": one.type_ids} if typed else {})
        tensors = {name: torch.tensor([ids], device=model.device) for name, ids in inputs.items()}
        output = model(**tensors, output_hidden_states=True)
        states = getattr(output, "decoder_hidden_states", None) or output.hidden_states
        logits = output.logits[0] if "logits" in output else torch.empty(0)
        found.append(Encoded(logits, torch.cat([states[layer][:, wanted] for layer in layers])))
    return found


def _fingerprint(model: Any) -> str:
    """Hash the signs of the start of every matrix: a change of precision keeps them, and training does not."""
    starts = (weight.detach().flatten()[:_FINGERPRINT_SAMPLES] for weight in model.parameters() if weight.ndim > 1)
    return hashlib.sha256(b"".join(one.float().cpu().signbit().numpy().tobytes() for one in starts)).hexdigest()[:16]
