"""Read PDF, Word, HTML, Markdown and text files: as sources, or as reports that cite them."""

from importlib import import_module
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn, open_bytes, read_text
from citetrace.io.documents.details import Document, details
from citetrace.io.documents.plain import plain_document, unwrapped
from citetrace.io.records import Limits

TEXT_SUFFIXES = (".txt", ".md", ".markdown")
# Modules with a `read`, imported on first use.
_READERS = {".pdf": "pdf.reader", ".docx": "word"} | dict.fromkeys((".html", ".htm", ".xhtml", ".mhtml", ".mht"), "web")
SUFFIXES = (*TEXT_SUFFIXES, *_READERS)


def read_document(path: Path, limits: Limits, warn: Warn) -> dict[str, Any]:
    """Read the fields of a `Source` that a file gives. One that cannot be read has no text, and says why."""
    _require_file(path)
    try:
        document = _read(path, limits, warn, cites=False)
    except CitetraceError as error:
        return {"text": "", "file": _name(path), "unreadable": _cause(error, path)}
    return {"text": document.text, "file": _name(path)} | details(document)


def read_report(path: Path, limits: Limits, warn: Warn) -> str:
    """Read an answer as Markdown, with its raised numbers, links and notes. A text file keeps its offsets."""
    _require_file(path)
    try:
        return _read(path, limits, warn, cites=True).text
    except CitetraceError as error:
        raise CitetraceError(f"{path}: {_cause(error, path)}") from None


def _read(path: Path, limits: Limits, warn: Warn, *, cites: bool) -> Document:
    with open_bytes(path) as raw:
        # Downloads are often misnamed, and a PDF can be valid text.
        suffix = ".pdf" if raw.peek(5).startswith(b"%PDF-") else _suffix(path)
        if suffix in TEXT_SUFFIXES:
            text = read_text(path, limits.characters, warn)
            return Document(unwrapped(text)) if cites else plain_document(text.strip())
        if suffix not in _READERS:
            raise CitetraceError("this kind of file is not read; save it as PDF, DOCX, HTML, Markdown or text")
        limits.require("unpacked", path.stat().st_size)
        data = raw.read(min(limits.unpacked, 1 << 31) + 1)
    limits.require("unpacked", len(data))
    if not data:
        raise CitetraceError("the file is empty")
    reader = import_module(f"{__name__}.{_READERS[suffix]}")
    document: Document = reader.read(data, limits, lambda message: warn(f"{path}: {message}"), cites=cites)
    limits.require("characters", len(document.text))
    if not document.text.strip():
        raise CitetraceError("it has no text; pictures are not read, and scripts are not run")
    return document


def _require_file(path: Path) -> None:
    try:
        if path.is_file():
            return
        cause = "not a file" if path.exists() else "no such file or directory"
    except OSError as error:
        cause = (error.strerror or "cannot be read").lower()
    raise CitetraceError(f"{path}: {cause}")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _name(path: Path) -> str:
    return path.name.encode(errors="replace").decode()


def _cause(error: CitetraceError, path: Path) -> str:
    return str(error).removeprefix(f"{path}: ")
