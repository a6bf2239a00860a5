"""Sources that are kept apart from the answers: a corpus file, or a folder of documents."""

import json
import sqlite3
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import ID_FIELDS, TEXT_FIELDS, as_id, get
from citetrace.io.files import read_rows
from citetrace.io.folder import read_folder
from citetrace.io.records import Limits
from citetrace.io.shapes import Library, plain_name


def open_library(path: Path, limits: Limits, warn: Warn) -> Library:
    return _FolderLibrary(path, limits, warn) if path.is_dir() else _FileLibrary(path, limits, warn)


class _FileLibrary:
    """Indexed in a temporary database, because a corpus may be larger than memory."""

    def __init__(self, path: Path, limits: Limits, warn: Warn) -> None:
        self._limits = limits
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.execute("CREATE TABLE entries (key TEXT UNIQUE, entry TEXT)")
        for row in read_rows(path, limits, warn, _is_header, "a source's text"):
            entry = {"text": row.data} if isinstance(row.data, str) else row.data
            if row.error or not isinstance(entry, dict):
                raise CitetraceError(f"{path}: {row.place}: {row.error or 'not an object'}")
            entry = {plain_name(name): value for name, value in entry.items()}
            key = get(entry, "source_id", *ID_FIELDS)
            entry |= {} if key is None else {"id": as_id(key).removesuffix(".0")}
            try:
                self._index.execute(
                    "INSERT INTO entries VALUES (?, ?)", [entry.get("id"), json.dumps(entry, default=str)]
                )
            except (sqlite3.IntegrityError, UnicodeError):
                raise CitetraceError(f"{path}: {row.place}: its id is not valid text, or is used twice") from None

    def entry(self, key: str) -> dict[str, Any] | None:
        found = self._index.execute("SELECT entry FROM entries WHERE key = ?", [key.encode(errors="replace").decode()])
        return next((json.loads(entry) for (entry,) in found), None)

    def everything(self) -> list[Any]:
        return self._all

    @cached_property
    def _all(self) -> list[Any]:
        self._limits.require("sources", self._index.execute("SELECT max(rowid) FROM entries").fetchone()[0] or 0)
        return [json.loads(entry) for (entry,) in self._index.execute("SELECT entry FROM entries ORDER BY rowid")]


class _FolderLibrary:
    def __init__(self, path: Path, limits: Limits, warn: Warn) -> None:
        self._sources = read_folder(path, limits, warn).sources
        self._by_name = {name: one for one in self._sources for name in (Path(one["title"]).stem, one["title"])}

    def entry(self, key: str) -> dict[str, Any] | None:
        return self._by_name.get(key)

    def everything(self) -> list[Any]:
        """Files named by numbers keep them. Others are known by name if the answer uses one, and else by order."""
        numbers = [Path(one["title"]).stem for one in self._sources]
        if all(number.isdecimal() for number in numbers) and len({int(number) for number in numbers}) == len(numbers):
            return [
                {"id": int(number), "text": one["text"]} for number, one in zip(numbers, self._sources, strict=True)
            ]
        return [{"docid": one["title"], "title": one["title"], "text": one["text"]} for one in self._sources]


def _is_header(cells: Sequence[str]) -> bool:
    return any(plain_name(cell) in TEXT_FIELDS for cell in cells)
