"""Read a folder of documents as sources."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import SUFFIXES, read_document
from citetrace.io.documents import TEXT_SUFFIXES as TEXT_SUFFIXES
from citetrace.io.records import Limits

# A browser keeps the pictures and frames of "page.html" in "page_files", named in its own language.
_PARTS_OF_A_PAGE = re.compile(r"(.+)[-_.](?:files|Dateien|fichiers|archivos|arquivos|bestanden|file)")


@dataclass(frozen=True)
class Folder:
    """A folder's sources, and the files that they were read from."""

    sources: list[dict[str, Any]]  # each `file` is a path within the folder, and the title if there is no other
    read: list[Path]


def read_folder(folder: Path, limits: Limits, warn: Warn) -> Folder:
    """Read a folder and its subfolders. An empty or unreadable file keeps its number.

    Text and Markdown files are numbered first, by path, so that other documents beside them change no number.
    """
    paths = [path for path in sorted(folder.rglob("*"), key=_natural_order) if _is_the_users(path, folder)]
    read = [path for path in paths if path.suffix.lower() in SUFFIXES]
    read.sort(key=lambda path: path.suffix.lower() not in TEXT_SUFFIXES)
    limits.require("sources", len(read))
    if skipped := [path for path in paths if path.suffix.lower() not in SUFFIXES]:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        warn(f"skipped what is not text, Markdown, PDF, DOCX or HTML: {skipped[0]}{more}")
    sources = []
    for number, path in enumerate(read, start=1):
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        sources.append({"id": str(number), "title": name} | read_document(path, limits, warn) | {"file": name})
        if cause := sources[-1].get("unreadable"):
            warn(f"{path}: {cause}")
    if not any(source["text"] or "unreadable" in source for source in sources):
        raise CitetraceError(f"{folder}: it has no text, Markdown, PDF, DOCX or HTML file with any text")
    return Folder(sources, read)


def _is_the_users(path: Path, folder: Path) -> bool:
    """Tell a file from those that programs leave beside it: hidden ones, Office's locks and a saved page's parts."""
    within = path.relative_to(folder)
    if not path.is_file() or path.name.startswith("~$") or any(part.startswith(".") for part in within.parts):
        return False
    pages = (one.parent / found[1] for one in within.parents if (found := _PARTS_OF_A_PAGE.fullmatch(one.name)))
    return not any((folder / f"{page}{suffix}").is_file() for page in pages for suffix in (".html", ".htm"))


def _natural_order(path: Path) -> list[str]:
    """Sort "part 2" before "part 10"."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", path.as_posix())]
