"""Tell a log from a corpus, documents and a report, and read each with the command's own reader."""

from contextlib import suppress
from itertools import permutations
from pathlib import Path
from typing import Literal

from pydantic import Field

from citetrace.errors import CitetraceError
from citetrace.io.documents import SUFFIXES, TEXT_SUFFIXES, read_report
from citetrace.io.files import Options, read_records
from citetrace.io.library import open_library
from citetrace.io.records import Failure, Frozen, Limits, Record, Source, Text
from citetrace.io.shapes import Layout, to_record
from citetrace.model.interruption import pause
from citetrace.server.bodies import Written

_MOST_RECORDS = 1000


class Hints(Frozen):
    """Where the files were dropped, and what `--field` and `--first-id` would say of them."""

    role: Literal["any", "answer", "sources"] = "any"
    fields: dict[Literal["id", "question", "answer", "sources"], Text] = Field(default_factory=dict)
    first_id: int = 1


class Opened(Frozen):
    """What the files held: a log's records, or sources, or an answer."""

    records: list[Written | Failure] | None = None
    sources: list[Source] | None = None
    answer: str | None = None
    warnings: list[str] = Field(default_factory=list)


def is_document(path: Path) -> bool:
    """Say whether a file's name is that of a document, zipped or not."""
    return Path(path.name.lower().removesuffix(".gz")).suffix in SUFFIXES


class Opener:
    """Reads one upload, whose documents lie in `folder`, and gathers the warnings on them."""

    def __init__(self, hints: Hints, limits: Limits, folder: Path) -> None:
        self._hints, self._limits = hints, limits
        # One document, or one folder, is named as if it had been given to the command.
        entries = list(folder.glob("*"))
        self._documents = entries[0] if len(entries) == 1 else folder if entries else None
        self.warnings: list[str] = []

    def read(self, tables: list[Path]) -> Opened:
        """Read the documents, and the other files: a log, a corpus, or a log with its corpus."""
        if documents := self._documents:
            return self._beside_documents(tables, documents)
        if len(tables) > 2:
            raise CitetraceError("open one log at a time, with at most one corpus")
        logs, refusals = [], []
        for order in permutations(tables):
            try:
                logs.append(self._log(*order))
            except CitetraceError as error:
                refusals.append(error)
        if logs:  # a corpus may pass for a log, but its records then find no sources
            return max(logs, key=_sources_found)
        if self._hints.role == "sources" and len(tables) == 1:
            return self._sources(tables[0])
        raise refusals[0]

    def _beside_documents(self, tables: list[Path], documents: Path) -> Opened:
        if not tables and documents.is_file():
            with suppress(CitetraceError):  # a log may be saved as text
                if documents.suffix.lower() in TEXT_SUFFIXES:
                    return self._log(documents)
            if self._hints.role == "answer":
                return Opened(answer=read_report(documents, self._limits, self.warnings.append))
        elif not tables and self._hints.role == "answer":
            raise CitetraceError("an answer is one file; drop the others on the sources")
        if len(tables) == 1:
            try:
                return self._log(tables[0], documents)
            except CitetraceError as error:
                self.warnings.append(f"skipped {error}")
        elif tables:
            self.warnings.append(f"skipped what is no document: {tables[0]} and {len(tables) - 1} more")
        return self._sources(documents)

    def _sources(self, path: Path) -> Opened:
        library = open_library(path, self._limits, self.warnings.append)
        return Opened(sources=to_record({"answer": ""}, Layout(first_id=self._hints.first_id, library=library)).sources)

    def _log(self, log: Path, sources: Path | None = None) -> Opened:
        """Read as many records as a page can hold. A file with none that can be read is refused."""
        warnings = [f"{log} was read as a log, and {sources} as its sources"] if sources else []
        library = open_library(sources, self._limits, warnings.append) if sources else None
        fields: dict[str, str] = {role: name for role, name in self._hints.fields.items() if name}
        options = Options(Layout(fields, self._hints.first_id, library), self._limits, warnings.append)
        records: list[Written | Failure] = []
        size = 0
        for record in read_records(log, Written, options):
            pause()
            if isinstance(record, Written):  # a log may keep anything under these, even what JSON cannot hold
                record = record.model_copy(
                    update={"finish": None} | ({} if record.prompt_is_usable else {"prompt": None})
                )
            size += len(record.model_dump_json())
            if len(records) == _MOST_RECORDS or (records and size > self._limits.characters):
                warnings.append(f"only the first {len(records):,} records are listed; `citetrace check` takes them all")
                break
            records.append(record)
        failures = [one for one in records if isinstance(one, Failure)]
        if len(failures) == len(records):
            raise CitetraceError(f"{log}: {failures[0].error}")
        return Opened(records=records, warnings=warnings)


def _sources_found(log: Opened) -> int:
    return sum(any(one.text for one in record.sources) for record in log.records or () if isinstance(record, Record))
