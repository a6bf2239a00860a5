"""Load models from the Hub or a folder, with short errors."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, LocalEntryNotFoundError
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import logging as transformers_logging

from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.kernels import has_fast_bfloat16
from citetrace.model.transformer import Transformer

ModelSource: TypeAlias = str | Path | PreTrainedModel
StockModel: TypeAlias = PreTrainedModel
StockTokenizer: TypeAlias = PreTrainedTokenizerBase

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_LOADERS = {
    "a causal language model": transformers.AutoModelForCausalLM,
    "a text classifier": transformers.AutoModelForSequenceClassification,
    "an encoder": transformers.AutoModel,
}


def load(
    model: ModelSource,
    *,
    tokenizer: StockTokenizer | None = None,
    revision: str | None = None,
    device: str = "auto",
    precision: str = "float32",
    attention_mb: float = ATTENTION_MB,
) -> Transformer:
    """Load a causal language model. One that is already loaded keeps its own device and precision."""
    if isinstance(model, str | Path):
        name = str(model)
        loaded, revision = _load_weights("a causal language model", name, revision, device, precision)
    elif isinstance(model, PreTrainedModel):
        loaded, name = model, model.name_or_path or ""
        if tokenizer is None and not name:
            raise CitetraceError("this model was not loaded from a name or a folder: pass its tokenizer too")
    else:
        raise CitetraceError(f"model must be a Hub name, a folder or a transformers model, not {type(model)}")
    if tokenizer is None:
        tokenizer = _from_pretrained(AutoTokenizer, name, revision)
    name = name or type(loaded).__name__
    return Transformer(loaded, tokenizer, name=name, revision=revision, attention_mb=attention_mb)


def load_encoder(
    name: str, revision: str | None, *, classifier: bool, device: str, precision: str | None = None
) -> tuple[Any, Any, str | None]:
    """Load an encoder, by default in the precision of its file. Return it with its tokenizer and its commit."""
    kind = "a text classifier" if classifier else "an encoder"
    model, revision = _load_weights(kind, name, revision, device, precision)
    return model, _from_pretrained(AutoTokenizer, name, revision), revision


def encoder_precision(precision: str | None, device: str) -> str:
    """Choose bfloat16 on a processor that has it, and float32 elsewhere, unless a precision is asked for."""
    return precision or ("bfloat16" if is_cpu(device) and has_fast_bfloat16() else "float32")


def identify(name: str) -> str:
    """Identify a model's version without loading it: its Hub commit, or its folder's files with sizes and times."""
    return _resolve(name, None) or repr(
        [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(Path(name).glob("*.*"))]
    )


def is_cpu(device: str) -> bool:
    """Say whether a device name, such as "auto", means the CPU on this machine."""
    return _device(device).type == "cpu"


def dtype_of(precision: str) -> torch.dtype:
    """Convert a precision's name to its dtype."""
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
    present = accelerator and device.type == accelerator.type and (device.index or 0) < torch.accelerator.device_count()
    if device.type != "cpu" and not present:
        raise CitetraceError(f"device '{name}' is not available on this machine")
    return device


def _resolve(name: str, revision: str | None) -> str | None:
    """Find the commit that a Hub name stands for; None for a folder."""
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise CitetraceError(f"{name} is not a model folder: it has no config.json")
        return None
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except GatedRepoError:
        raise CitetraceError(f"model {name} is gated: accept its terms, then run `hf auth login`") from None
    except (HFValidationError, HfHubHTTPError):
        pass
    except LocalEntryNotFoundError as error:
        if not (isinstance(error.__cause__, HfHubHTTPError) and error.__cause__.response.status_code in (403, 404)):
            raise CitetraceError(
                f"model {name} is not downloaded yet and the Hugging Face Hub cannot be reached: "
                "connect to the network once, or pass a folder with --model"
            ) from None
    raise CitetraceError(f"unknown model '{name}': it is neither a folder nor a model that the Hub will serve")


def _load_weights(
    kind: str, name: str, revision: str | None, device: str, precision: str | None
) -> tuple[PreTrainedModel, str | None]:
    target, dtype = _device(device), "auto" if precision is None else dtype_of(precision)
    revision = _resolve(name, revision)
    options: dict[str, Any] = {"dtype": dtype, "use_safetensors": True, "output_loading_info": True}
    model, report = _from_pretrained(_LOADERS[kind], name, revision, **options)
    if report["missing_keys"]:
        raise CitetraceError(f"{name} is not {kind}: it has no {min(report['missing_keys'])}")
    return model.to(target), revision


def _from_pretrained(loader: Any, name: str, revision: str | None, *, download: bool = False, **options: Any) -> Any:
    """Try the local files first: otherwise transformers asks the Hub, even about a commit that it has."""
    try:
        with _quiet(progress=download):
            loaded = loader.from_pretrained(
                name, revision=revision, local_files_only=not download, trust_remote_code=False, **options
            )
        # Given a config alone, as after the weights' first download, transformers makes an empty tokenizer.
        if loader is AutoTokenizer and len(loaded) <= len(loaded.all_special_tokens) + 1:
            raise FileNotFoundError("it has no vocabulary")
        return loaded
    except Exception as error:  # transformers and the libraries under it share no error type
        if download or Path(name).is_dir():
            part = "the tokenizer of" if loader is AutoTokenizer else "model"
            raise CitetraceError(f"cannot load {part} {name}: {textwrap.shorten(str(error), 240)}") from error
    return _from_pretrained(loader, name, revision, download=True, **options)


@contextmanager
def _quiet(*, progress: bool = False) -> Iterator[None]:
    """Hide transformers' warnings and, without `progress`, its progress bars."""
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
