"""A folder of text and Markdown files as sources."""

import json
from dataclasses import dataclass
from pathlib import Path

from citetrace.errors import CitetraceError

_SUFFIXES = (".txt", ".md", ".markdown")


@dataclass(frozen=True)
class Folder:
    sources: list[dict[str, str]]  # numbered in the order of their paths, which are their titles
    read: list[Path]
    skipped: list[Path]


def read_folder(folder: Path) -> Folder:
    """Subfolders are included; hidden files and folders are not."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    texts = {path: text for path in paths if path.suffix.lower() in _SUFFIXES and (text := _read(path))}
    if not texts:
        raise CitetraceError(f"{folder}: it has no {', '.join(_SUFFIXES)} file with any text")
    sources = [
        {"id": str(number), "title": path.relative_to(folder).as_posix(), "text": text}
        for number, (path, text) in enumerate(texts.items(), start=1)
    ]
    return Folder(sources, list(texts), [path for path in paths if path not in texts])


def _read(path: Path) -> str:
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    try:
        return path.read_text(encoding).strip()
    except UnicodeDecodeError as error:
        raise CitetraceError(f"{path}: byte {error.start + 1} is not valid text; save the file as UTF-8") from None
