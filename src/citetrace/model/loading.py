"""From a Hub name, a folder or a loaded model to a `Transformer`."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, LocalEntryNotFoundError
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging as transformers_logging

from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.kernels import has_fast_bfloat16
from citetrace.model.transformer import Transformer

ModelSource: TypeAlias = str | Path | PreTrainedModel
StockModel: TypeAlias = PreTrainedModel
StockTokenizer: TypeAlias = PreTrainedTokenizerBase

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class Stored(NamedTuple):
    model: PreTrainedModel
    tokenizer: StockTokenizer
    revision: str | None


def load(
    model: ModelSource,
    *,
    tokenizer: StockTokenizer | None = None,
    revision: str | None = None,
    device: str = "auto",
    precision: str = "float32",
    attention_mb: float = ATTENTION_MB,
) -> Transformer:
    """A model that is already loaded keeps its own device and precision."""
    if isinstance(model, str | Path):
        name = str(model)
        target, dtype = _device(device), dtype_of(precision)
        revision = _resolve(name, revision)
        model = _load_weights(AutoModelForCausalLM, "a causal language model", name, revision, dtype, target)
    elif isinstance(model, PreTrainedModel):
        name = model.name_or_path or ""
        if tokenizer is None and not name:
            raise CitetraceError("this model was not loaded from a name or a folder: pass its tokenizer too")
    else:
        raise CitetraceError(f"model must be a Hub name, a folder or a transformers model, not {type(model)}")
    if tokenizer is None:
        tokenizer = _from_pretrained(AutoTokenizer, name, revision)
    return Transformer(
        model, tokenizer, name=name or type(model).__name__, revision=revision, attention_mb=attention_mb
    )


def load_classifier(name: str, *, device: str, precision: str) -> tuple[PreTrainedModel, StockTokenizer]:
    target, dtype = _device(device), dtype_of(precision)
    revision = _resolve(name, None)
    model = _load_weights(AutoModelForSequenceClassification, "a text classifier", name, revision, dtype, target)
    return model, _from_pretrained(AutoTokenizer, name, revision)


def load_as_stored(name: str, revision: str | None, *, classifier: bool, device: str) -> Stored:
    """Load an encoder in the precision of its file, so that its user can convert it piece by piece."""
    target, revision = _device(device), _resolve(name, revision)
    loader, kind = (
        (AutoModelForSequenceClassification, "a text classifier") if classifier else (AutoModel, "an encoder")
    )
    model = _load_weights(loader, kind, name, revision, "auto", target)
    return Stored(model, _from_pretrained(AutoTokenizer, name, revision), revision)


def encoder_precision(precision: str | None, device: str) -> str:
    """Choose bfloat16 on a processor that has it, and float32 elsewhere, unless a precision is asked for."""
    return precision or ("bfloat16" if is_cpu(device) and has_fast_bfloat16() else "float32")


def identify(name: str) -> str:
    """Changes when the model does, and does not load it: a Hub commit, or a folder's files with sizes and times."""
    return _resolve(name, None) or repr(
        [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(Path(name).glob("*.*"))]
    )


def is_cpu(device: str) -> bool:
    return _device(device).type == "cpu"


def dtype_of(precision: str) -> torch.dtype:
    if precision not in _PRECISIONS:
        raise CitetraceError(f"unknown precision '{precision}'; use one of {', '.join(_PRECISIONS)}")
    return _PRECISIONS[precision]


def _device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise CitetraceError(f"unknown device '{name}'; use auto, cpu, cuda, cuda:N or mps") from None
    if device.type != "cpu" and (
        accelerator is None
        or device.type != accelerator.type
        or (device.index or 0) >= torch.accelerator.device_count()
    ):
        raise CitetraceError(f"device '{name}' is not available on this machine")
    return device


def _resolve(name: str, revision: str | None) -> str | None:
    """The commit that a Hub name stands for; None for a folder."""
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise CitetraceError(f"{name} is not a model folder: it has no config.json")
        return None
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except GatedRepoError:
        raise CitetraceError(f"model {name} is gated: accept its terms, then run `hf auth login`") from None
    except (HFValidationError, HfHubHTTPError):
        raise _unknown(name) from None
    except LocalEntryNotFoundError as error:
        if isinstance(error.__cause__, HfHubHTTPError) and error.__cause__.response.status_code in (403, 404):
            raise _unknown(name) from None
        raise CitetraceError(
            f"model {name} is not downloaded yet and the Hugging Face Hub cannot be reached: "
            "connect to the network once, or pass a folder with --model"
        ) from None


def _unknown(name: str) -> CitetraceError:
    return CitetraceError(f"unknown model '{name}': it is neither a folder nor a model that the Hub will serve")


def _load_weights(
    loader: Any, kind: str, name: str, revision: str | None, dtype: torch.dtype | str, device: torch.device
) -> PreTrainedModel:
    loaded, report = _from_pretrained(
        loader, name, revision, dtype=dtype, use_safetensors=True, output_loading_info=True
    )
    if report["missing_keys"]:
        raise CitetraceError(f"{name} is not {kind}: it has no {min(report['missing_keys'])}")
    return cast(PreTrainedModel, loaded.to(device))


def _from_pretrained(loader: Any, name: str, revision: str | None, **options: Any) -> Any:
    options |= {"revision": revision, "trust_remote_code": False}
    try:
        with _quiet():
            try:
                return _whole(loader.from_pretrained(name, local_files_only=True, **options))
            except Exception:
                if Path(name).is_dir():
                    raise
        with _quiet(progress=True):
            return _whole(loader.from_pretrained(name, **options))
    except Exception as error:  # transformers and the libraries under it share no error type
        part = "the tokenizer of" if loader is AutoTokenizer else "model"
        raise CitetraceError(f"cannot load {part} {name}: {textwrap.shorten(str(error), 240)}") from error


def _whole(loaded: Any) -> Any:
    """Given a config alone, as after the weights' first download, transformers makes a tokenizer that has no words."""
    if isinstance(loaded, PreTrainedTokenizerBase) and len(loaded) <= len(loaded.all_special_tokens) + 1:
        raise FileNotFoundError("it has no vocabulary")
    return loaded


@contextmanager
def _quiet(*, progress: bool = False) -> Iterator[None]:
    """Hide transformers' loading chatter; downloads keep their bar."""
    verbosity = transformers_logging.get_verbosity()
    hide_bars = transformers_logging.is_progress_bar_enabled() and not progress
    transformers_logging.set_verbosity_error()
    if hide_bars:
        transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if hide_bars:
            transformers_logging.enable_progress_bar()
