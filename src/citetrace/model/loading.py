"""Load models from the Hub or a folder, with short errors. transformers takes seconds to import, so it waits."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError, DeviceMemoryError
from citetrace.model.devices import dtype_of, find_device, limit_threads
from citetrace.model.doctor import require_sound
from citetrace.model.hub import find_commit, withheld
from citetrace.model.interruption import within_memory
from citetrace.model.transformer import Transformer

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase
else:
    PreTrainedModel = PreTrainedTokenizerBase = Any

ModelSource: TypeAlias = str | Path | PreTrainedModel
StockModel: TypeAlias = PreTrainedModel
StockTokenizer: TypeAlias = PreTrainedTokenizerBase

_LOADERS = {
    "a causal language model": "AutoModelForCausalLM",
    "a text classifier": "AutoModelForSequenceClassification",
    "an encoder": "AutoModel",
}
_TOKENIZER = "AutoTokenizer"
_COMMIT = re.compile(r"[0-9a-f]{40}")


def load(
    model: ModelSource,
    *,
    tokenizer: StockTokenizer | None = None,
    revision: str | None = None,
    device: str = "auto",
    precision: str = "float32",
    attention_mb: float = ATTENTION_MB,
    tested: bool = True,
) -> Transformer:
    """Load a causal language model. One that is already loaded keeps its own device and precision.

    It is refused if it fails `doctor`'s tests, unless the caller will see to those: then it need not be `tested`.
    """
    import transformers

    limit_threads()
    if isinstance(model, str | Path):
        name = str(model)
        loaded, revision = _load_weights("a causal language model", name, revision, device, precision)
    elif isinstance(model, transformers.PreTrainedModel):
        loaded, name = model, model.name_or_path or ""
        if tokenizer is None and not name:
            raise CitetraceError("this model was not loaded from a name or a folder: pass its tokenizer too")
    else:
        raise CitetraceError(f"model must be a Hub name, a folder or a transformers model, not {type(model)}")
    if tokenizer is None:
        tokenizer = _from_pretrained(_TOKENIZER, name, revision)
    name = name or type(loaded).__name__
    transformer = Transformer(loaded, tokenizer, name=name, revision=revision, attention_mb=attention_mb)
    if tested:
        require_sound(transformer)
    return transformer


def load_stock_encoder(
    name: str, revision: str | None, *, classifier: bool, device: str = "cpu", precision: str | None = None
) -> tuple[Any, Any]:
    """Load an encoder as transformers runs it, by default in the precision of its file, and its tokenizer."""
    kind = "a text classifier" if classifier else "an encoder"
    model, revision = _load_weights(kind, name, revision, device, precision)
    return model, _from_pretrained(_TOKENIZER, name, revision)


def identify(name: str) -> str:
    """Identify a model's version without loading it: its Hub commit, or its folder's files with sizes and times."""
    return resolve(name, None) or repr(
        [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(Path(name).glob("*.*"))]
    )


def resolve(name: str, revision: str | None) -> str | None:
    """Find the commit that a Hub name stands for; None for a folder."""
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise CitetraceError(f"{name} is not a model folder: it has no config.json")
        return None
    if revision and _COMMIT.fullmatch(revision):
        return revision
    return find_commit(name, revision)


def _load_weights(
    kind: str, name: str, revision: str | None, device: str, precision: str | None
) -> tuple[Any, str | None]:
    target, dtype = find_device(device), "auto" if precision is None else dtype_of(precision)
    revision = resolve(name, None) if Path(name).is_dir() else find_commit(name, revision)
    options: dict[str, Any] = {"dtype": dtype, "use_safetensors": True, "output_loading_info": True}
    model, report = _from_pretrained(_LOADERS[kind], name, revision, **options)
    if report["missing_keys"]:
        raise CitetraceError(f"{name} is not {kind}: it has no {min(report['missing_keys'])}")
    with within_memory():
        return model.to(target), revision


def _from_pretrained(loader: str, name: str, revision: str | None, *, download: bool = False, **options: Any) -> Any:
    """Try the local files first: otherwise transformers asks the Hub, even about a commit that it has."""
    import transformers

    try:
        with _quiet(), within_memory():
            loaded = getattr(transformers, loader).from_pretrained(
                name, revision=revision, local_files_only=not download, trust_remote_code=False, **options
            )
        if loader == _TOKENIZER and not _has_words(loaded):
            raise FileNotFoundError("it has no vocabulary")
        return loaded
    except DeviceMemoryError:
        raise
    except MemoryError as error:
        raise DeviceMemoryError(f"this machine ran out of memory while loading {name}; try a smaller model") from error
    except Exception as error:  # transformers and the libraries under it share no error type
        if download or Path(name).is_dir():
            part = "the tokenizer of" if loader == _TOKENIZER else "model"
            cause = f"cannot load {part} {name}: {textwrap.shorten(str(error), 240)}"
            # transformers reports a file that the Hub withheld as one that does not exist.
            file = "tokenizer.json" if loader == _TOKENIZER else "model.safetensors"
            lacks_file = download and (loader == _TOKENIZER or isinstance(error, OSError))
            raise CitetraceError((lacks_file and withheld(name, revision, file)) or cause) from error
    return _from_pretrained(loader, name, revision, download=True, **options)


def _has_words(tokenizer: StockTokenizer) -> bool:
    """Given a config alone, as after the weights' first download, transformers makes a tokenizer that knows no word.

    It holds the control tokens, at times a space, and gaps between their ids, so its length does not tell.
    """
    return len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()) > 1


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide transformers' warnings and progress bars. The bars of downloads are the Hub library's, and stay."""
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    hook = transformers_logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)
