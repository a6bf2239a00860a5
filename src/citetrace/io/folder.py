"""Read documents, and folders of them, as sources."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import SUFFIXES, TEXT_SUFFIXES, read_document, read_report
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
    sources = [{"id": str(n)} | _source(path, folder, limits, warn) for n, path in enumerate(read, start=1)]
    if not any(source["text"] or "unreadable" in source for source in sources):
        raise CitetraceError(f"{folder}: it has no text, Markdown, PDF, DOCX or HTML file with any text")
    return Folder(sources, read)


def read_path(path: Path, limits: Limits, warn: Warn) -> list[dict[str, Any]]:
    """Read a folder, or one document."""
    return read_folder(path, limits, warn).sources if path.is_dir() else [_source(path, path.parent, limits, warn)]


def with_ids(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Let files that are named by numbers keep them. Others go by name if the answer cites one, and else by order."""
    texts = [one for one in files if Path(one["file"]).suffix.lower() in TEXT_SUFFIXES]
    numbered = {int(stem): one["file"] for one in reversed(files) if (stem := Path(one["file"]).stem).isdecimal()}
    numbers = {file: number for number, file in numbered.items()}
    if not all(one["file"] in numbers for one in texts or files):
        return [one | {"id": None, "docid": one["file"]} for one in files]
    # A name such as "1.txt" is no title for a model to read.
    titled = (one | {"title": None} if one["title"] == one["file"] else one for one in files)
    return [one | {"id": numbers.get(one["file"], one["file"])} for one in titled]


def with_documents(record: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
    """Read the `Path` objects that stand for a record's answer or sources. A string is never taken for a path."""
    record, sources = dict(record), record.get("sources")
    if isinstance(record.get("answer"), Path):
        record["answer"] = read_report(record["answer"], limits, warnings.warn)
    if isinstance(sources, Path):
        record["sources"] = with_ids(read_path(sources, limits, warnings.warn))
    elif isinstance(sources, list | tuple) and (paths := [one for one in sources if isinstance(one, Path)]):
        limits.require("sources", len(paths))
        root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
        record["sources"] = []
        for one in sources:
            record["sources"] += _listed(one.absolute(), root, limits) if isinstance(one, Path) else [one]
    return record


def _listed(path: Path, root: Path, limits: Limits) -> list[dict[str, Any]]:
    """Name files by their paths from `root`, so that two with one name stay apart."""
    prefix = (path if path.is_dir() else path.parent).relative_to(root)
    files = ((one, (prefix / one["file"]).as_posix()) for one in read_path(path, limits, warnings.warn))
    return [one | {"id": None, "docid": name, "file": name} for one, name in files]


def _source(path: Path, folder: Path, limits: Limits, warn: Warn) -> dict[str, Any]:
    name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
    source = {"title": name} | read_document(path, limits, warn) | {"file": name}
    if cause := source.get("unreadable"):
        warn(f"{path}: {cause}")
    return source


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
