"""Read a folder of text and Markdown files as sources."""

import re
from dataclasses import dataclass
from pathlib import Path

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn, read_text
from citetrace.io.records import Limits

TEXT_SUFFIXES = (".txt", ".md", ".markdown")


@dataclass(frozen=True)
class Folder:
    """A folder's sources, and the files that they were read from."""

    sources: list[dict[str, str]]  # numbered in the order of their paths, which are their titles
    read: list[Path]


def read_folder(folder: Path, limits: Limits, warn: Warn) -> Folder:
    """Read a folder and its subfolders, skipping hidden files. An empty file keeps its number."""
    paths = [
        path
        for path in sorted(folder.rglob("*"), key=_natural_order)
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    read = [path for path in paths if path.suffix.lower() in TEXT_SUFFIXES]
    limits.require("sources", len(read))
    if skipped := [path for path in paths if path not in read]:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        warn(f"skipped what is not text or Markdown: {skipped[0]}{more}")
    texts = [read_text(path, limits.characters, warn).strip() for path in read]
    if not any(texts):
        raise CitetraceError(f"{folder}: it has no {', '.join(TEXT_SUFFIXES)} file with any text")
    sources = [
        {"id": str(number), "title": path.relative_to(folder).as_posix(), "text": text}
        for number, (path, text) in enumerate(zip(read, texts, strict=True), start=1)
    ]
    return Folder(sources, read)


def _natural_order(path: Path) -> list[str]:
    """Sort "part 2" before "part 10"."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path.as_posix())]
