"""Index a corpus once, and find the passages that bear on a claim and were not retrieved."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, groupby, islice, zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from citetrace.check.retrieval import Embed, Indexed, Retriever
from citetrace.errors import CitetraceError, describe
from citetrace.io.dataframes import records_in
from citetrace.io.decoding import Warn
from citetrace.io.folder import with_documents
from citetrace.io.frameworks import read_document
from citetrace.io.library import open_library
from citetrace.io.records import Limits, Source, Span
from citetrace.model.interruption import pause
from citetrace.text.sentences import Statement, has_words
from citetrace.text.words import stems, words

_MOST_DOCUMENTS = 1_000_000
_PASSAGE_CHARACTERS = 1000
# A corpus of more statements than this is searched by words alone, and only what that finds is embedded.
_MOST_EMBEDDED = 5000
_LISTED, _SHORTLISTED, _CHOSEN = 100, 8, 3
_CLOSE = 0.3  # in the retriever's score
_SHORT = 80  # characters
_KEPT_OPEN = 64  # documents


@dataclass(frozen=True)
class CorpusPassage(Indexed):
    """Some statements of a document, with the headings that they stand under."""

    rows: tuple[int, ...] = ()
    name: str = ""  # the document's own id; that of `source` is one that no record has

    @cached_property
    def _index(self) -> tuple[list[Statement], list[frozenset[str]]]:
        assert self.whole
        every = self.whole.statements
        rows = sorted({at for row in self.rows for at in (*every[row].under, row)})
        statements = [replace(every[row], under=tuple(map(rows.index, every[row].under))) for row in rows]
        return statements, [self.whole.statement_stems[row] for row in rows]

    @property
    def key(self) -> str:
        """A key that no source, page or other passage has."""
        return f"{self.source.id}\0{self.rows}"


class Corpus:
    """Passages in SQLite's full-text index, which ranks by BM25 and lies in a temporary file."""

    def __init__(self, sources: Iterable[Source], kind: str = "corpus", most_embedded: int = _MOST_EMBEDDED) -> None:
        self._kind, self._document = kind, lru_cache(_KEPT_OPEN)(self._open)
        self._vectors: list[NDArray[np.float32]] = []  # of each passage's statements
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.executescript(
            "CREATE TABLE documents (source TEXT); CREATE TABLE passages (document INT, first INT, last INT);"
            "CREATE VIRTUAL TABLE stems USING fts5(words, content='')"
        )
        self._passages = self.statements = 0
        for source in sources:
            if has_words(source.text):
                self._add(source)
        self._is_small = self.statements <= most_embedded

    @classmethod
    def of(cls, corpus: "str | Path | Iterable[Any] | Self", limits: Limits, warn: Warn = warnings.warn) -> Self:
        """Index a file or folder as `--sources` reads it, or sources in any known shape."""
        if isinstance(corpus, Corpus):
            return corpus
        limits, name = replace(limits, sources=max(limits.sources, _MOST_DOCUMENTS)), "the corpus"
        if isinstance(corpus, str | Path):
            name, entries = str(corpus), open_library(Path(corpus), limits, warn).sources
        elif isinstance(corpus, Mapping):
            entries = [read_document(one) | {"id": key} for key, one in corpus.items()]
        elif not isinstance(corpus, Iterable):
            raise CitetraceError(f"a corpus is a path or a list of sources, not {type(corpus).__name__}")
        else:
            entries = with_documents({"sources": list(records_in(corpus))}, limits)["sources"]
        indexed = cls(_source(entry, number, name) for number, entry in enumerate(entries, start=1))
        if not indexed.statements:
            raise CitetraceError(f"{name}: it has no text to search")
        return indexed

    def search(self, claim: str, retrieved: str, retriever: Retriever) -> list[CorpusPassage]:
        """Choose the few passages worth reading, best first, without the statements that were `retrieved`."""
        listed = [self._by_words(claim), self._by_meaning(claim, retriever.embed)]
        numbers = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*listed))))
        found = list(islice(filter(None, (self._passage(number, retrieved) for number in numbers)), _SHORTLISTED))
        if len(found) < 2:
            return found
        merits = retriever.rank(claim, found)
        # The best by all its words may hold a claim that no one statement does.
        best = [at for at in np.argsort(np.negative(merits), kind="stable") if merits[at] >= max(merits) - _CLOSE]
        return [found[at] for at in dict.fromkeys([best[0], 0, *best])][:_CHOSEN]

    def _add(self, source: Source) -> None:
        indexed = Indexed(source)
        document = self._index.execute("INSERT INTO documents VALUES (?)", [source.model_dump_json()]).lastrowid
        for rows in _cut(indexed.statements):
            pause()
            text = " ".join(chain(stems(source.title), *CorpusPassage(source, indexed, rows=rows).statement_stems))
            self._passages += 1
            self._index.execute("INSERT INTO passages VALUES (?, ?, ?)", [document, rows[0], rows[-1]])
            self._index.execute("INSERT INTO stems (rowid, words) VALUES (?, ?)", [self._passages, text])
        self.statements += len(indexed.statements)

    def _by_words(self, claim: str) -> list[int]:
        wanted = " OR ".join(f'"{stem}"' for stem in dict.fromkeys(stems(claim)))
        query = "SELECT rowid FROM stems WHERE stems MATCH ? ORDER BY rank, rowid LIMIT ?"
        return [number for (number,) in self._index.execute(query, [wanted, _LISTED]).fetchall()] if wanted else []

    def _by_meaning(self, claim: str, embed: Embed | None) -> list[int]:
        if not (embed and self._is_small):
            return []
        if not self._vectors:
            passages = filter(None, (self._passage(number + 1, "") for number in range(self._passages)))
            self._vectors = [embed(tuple(one.text for one in passage.statements)) for passage in passages]
        wanted = embed((claim,))[0]
        merits = [-(vectors @ wanted).max() for vectors in self._vectors]
        return [int(at) + 1 for at in np.argsort(merits, kind="stable")[:_LISTED]]

    def _passage(self, number: int, retrieved: str) -> CorpusPassage | None:
        ((document, first, last),) = self._index.execute("SELECT * FROM passages WHERE rowid = ?", [number]).fetchall()
        name, whole = self._document(document)
        every = whole.statements
        rows = [row for row in range(first, last + 1) if not (retrieved and _was_retrieved(whole, row, retrieved))]
        if not rows:
            return None
        span = Span(start=every[rows[0]].start, end=every[rows[-1]].end)
        return CorpusPassage(whole.source, whole, span, tuple(rows), name)

    def _open(self, document: int) -> tuple[str, Indexed]:
        ((stored,),) = self._index.execute("SELECT source FROM documents WHERE rowid = ?", [document]).fetchall()
        source = Source.model_validate_json(stored)
        return source.id, Indexed(source.model_copy(update={"id": f"\0{self._kind}\0{document}"}))


def as_retrieved(sources: Iterable[Source]) -> str:
    """Write an answer's sources as `search` takes them."""
    return "".join(f"\n{_wording(source.text)}\n" for source in sources)


def _was_retrieved(document: Indexed, row: int, retrieved: str) -> bool:
    """A retriever cuts its own chunks, so they are compared statement by statement.

    A short one, as "It opens at noon", may stand in many documents. It must be a whole source, or have a neighbour.
    """

    def written(at: int) -> str:
        return _wording(document.source.text[document.statements[at].start : document.statements[at].end])

    if (own := written(row)) not in retrieved:
        return False
    beside = (written(at) for at in (row - 1, row + 1) if 0 <= at < len(document.statements))
    return len(own) > _SHORT or f"\n{own}\n" in retrieved or any(one in retrieved for one in beside)


def _wording(text: str) -> str:
    """Reduce text to its words, so that it is found again whatever its case, spacing and markup."""
    return f" {' '.join(words(text))} "


def _source(entry: Any, number: int, corpus: str) -> Source:
    try:
        fields = dict(entry) if isinstance(entry, Source) else read_document(entry)
        return Source.model_validate({"id": fields.get("file") or number} | fields)
    except ValidationError as error:
        raise CitetraceError(f"{corpus}: document {number}: {describe(error)}") from None
    except CitetraceError as error:
        raise CitetraceError(f"{corpus}: document {number}: {error}") from None


def _cut(statements: list[Statement]) -> Iterator[tuple[int, ...]]:
    """Cut a document into passages of about equal length, between statements."""
    length = statements[-1].end
    size = length / max(1, round(length / _PASSAGE_CHARACTERS)) + 1
    for _, rows in groupby(range(len(statements)), lambda row: statements[row].start // size):
        yield tuple(rows)
