"""Read and write the files that citetrace stores, with short errors that name the file."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from citetrace.errors import CitetraceError, describe

_Shape = TypeVar("_Shape", bound=BaseModel)


def read_json(path: Path, what: str) -> Any:
    """Parse a JSON file. `what` names the expected content in errors, as in "a trace"."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise CitetraceError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except (ValueError, RecursionError):
        raise CitetraceError(f"{path}: not {what}: it is not valid JSON") from None


def as_stored(data: Any, shape: type[_Shape], path: Path, what: str) -> _Shape:
    """Validate a file's data as `shape`, whose `*_version` fields must be at a value that this release reads."""
    for name in (name for name in shape.model_fields if name.endswith("_version")):
        if not isinstance(data, dict) or name not in data:
            raise CitetraceError(f"{path}: not {what}: it has no {name}")
        field = shape.model_fields[name]
        if data[name] not in (get_args(field.annotation) or [field.default]):
            raise CitetraceError(f"{path}: made by a newer citetrace; upgrade to open it")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise CitetraceError(f"{path}: not {what}: {describe(error)}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is whole. The folder is made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with replacing(path) as unfinished:
        unfinished.write_bytes(content)


def digest(parts: object) -> str:
    """Hash JSON-serialisable data into a cache key."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
