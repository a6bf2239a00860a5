"""Sources that are kept apart from the answers: a corpus file, or documents."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import SUFFIXES, TEXT_SUFFIXES
from citetrace.io.fields import get, plain_name
from citetrace.io.files import read_rows
from citetrace.io.folder import read_path, with_ids
from citetrace.io.frameworks import ID_FIELDS, TEXT_FIELDS
from citetrace.io.records import Limits, as_id
from citetrace.io.replies.products import storm_sources
from citetrace.io.shapes import Library


def open_library(path: Path, limits: Limits, warn: Warn) -> Library:
    """Open a corpus file, a document or a folder of them, so that records can name their sources."""
    if not path.is_dir() and path.suffix.lower() not in SUFFIXES:
        return _FileLibrary(path, limits, warn)
    if path.is_file() and path.suffix.lower() in TEXT_SUFFIXES:
        with suppress(CitetraceError):  # a corpus may be saved as .txt
            return _FileLibrary(path, limits, warn)
    return _DocumentLibrary(read_path(path, limits, warn))


class _FileLibrary:
    """Indexed in a temporary database, because a corpus may be larger than memory."""

    def __init__(self, path: Path, limits: Limits, warn: Warn) -> None:
        self._limits = limits
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.execute("CREATE TABLE entries (key TEXT UNIQUE, entry TEXT)")
        for row in read_rows(path, limits, warn, _is_header, "a source's text"):
            data = {"text": row.data} if isinstance(row.data, str) else row.data
            if row.error or not isinstance(data, dict):
                raise CitetraceError(f"{path}: {row.place}: {row.error or 'not an object'}")
            listed = storm_sources(data, "")
            for entry in [data] if listed is None else listed:
                try:
                    self._add({plain_name(name): value for name, value in entry.items()})
                except (sqlite3.IntegrityError, UnicodeError):
                    raise CitetraceError(f"{path}: {row.place}: its id is not valid text, or is used twice") from None

    def _add(self, entry: dict[str, Any]) -> None:
        key = get(entry, "source_id", *ID_FIELDS)
        entry |= {} if key is None else {"id": as_id(key).removesuffix(".0")}
        self._index.execute("INSERT INTO entries VALUES (?, ?)", (entry.get("id"), json.dumps(entry, default=str)))

    def entry(self, key: str) -> dict[str, Any] | None:
        found = self._index.execute("SELECT entry FROM entries WHERE key = ?", [key.encode(errors="replace").decode()])
        return next((json.loads(entry) for (entry,) in found), None)

    @cached_property
    def sources(self) -> list[Any]:
        self._limits.require("sources", self._index.execute("SELECT max(rowid) FROM entries").fetchone()[0] or 0)
        return [json.loads(entry) for (entry,) in self._index.execute("SELECT entry FROM entries ORDER BY rowid")]


class _DocumentLibrary:
    """Documents, which a record may name with or without their suffixes."""

    def __init__(self, files: list[dict[str, Any]]) -> None:
        # Text files are listed first, and keep a name that they share.
        self._by_name = {name: one for one in reversed(files) for name in (Path(one["file"]).stem, one["file"])}
        self.sources: list[Any] = with_ids(files)

    def entry(self, key: str) -> dict[str, Any] | None:
        return self._by_name.get(key)


def _is_header(cells: Sequence[str]) -> bool:
    return any(plain_name(cell) in TEXT_FIELDS for cell in cells)
