"""Read the sources that RAG products list beside an answer, under the ids that their markers use."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from citetrace.io.fields import get, get_text, items
from citetrace.io.frameworks import merged, read_document, read_documents
from citetrace.io.origins import origin_of
from citetrace.io.records import as_id

Sources = list[dict[str, Any]]

# Where a reply keeps them.
PRODUCT_FIELDS = ("metadata", "context", "sources", "citations", "reference")

_OF_RAGFLOW = ("id", "chunk_id", "document_id", "document_name", "docnm_kwd")
_AZURE_PAGE = re.compile(r"#page=([0-9]{1,9})\Z")


def listed_in(value: Any, answer: str) -> Sources | None:
    """Read `value` if it is some product's collection of sources."""
    if value is None or isinstance(value, str):
        return None
    return next((found for read in _PRODUCTS if (found := read(value, answer)) is not None), None)


def listed_beside(holder: Any, answer: str) -> Sources | None:
    """Find such a collection in a reply."""
    for name in (None, *PRODUCT_FIELDS):
        value = get(holder, name) if name else holder
        if name == "reference" and isinstance(value, list | Mapping):  # RAGFlow's client gives only the chunks
            value = {"chunks": get(value, "chunks") if value and not isinstance(value, list) else value, "doc_aggs": []}
        if (found := listed_in(value, answer)) is not None:
            return found
    return None


def without_envelope(reply: Any) -> Any:
    """Take RAGFlow's reply out of `{"code": 0, "data": ...}`. An agent's is one level further down."""
    if isinstance(reply, Mapping) and "answer" not in reply and (reply.get("code") == 0 or "event" in reply):
        for inner in (data := reply.get("data"), get(data, "data")):
            if isinstance(inner, Mapping) and isinstance(get(inner, "answer", "content"), str):
                return {key: one for key, one in reply.items() if key not in ("data", "message")} | dict(inner)
    return reply


def _dify(value: Any, answer: str) -> Sources | None:
    if not isinstance(resources := get(value, "retriever_resources"), list):
        return None
    positions = [as_id(get(one, "position")) for one in resources]
    if len(set(positions)) < len(positions) or not all(map(str.isdecimal, positions)):
        positions = [str(number) for number in range(1, len(resources) + 1)]
    return [read_document(one) | {"id": position} for one, position in zip(resources, positions, strict=True)]


def _ragflow(value: Any, answer: str) -> Sources | None:
    """A chat counts its chunks from 0, and an agent gives each a key."""
    if get(value, "doc_aggs") is None:
        return None
    chunks = get(value, "chunks")
    if isinstance(chunks, Mapping):
        return [_ragflow_chunk(one) | {"id": key} for key, one in chunks.items()]
    if not isinstance(chunks, list) or any(get(one, *_OF_RAGFLOW) is None for one in chunks):
        return None  # a log may keep its gold answers under `reference`
    return list(read_documents([_ragflow_chunk(one) for one in chunks], answer, 0, by_position=True))


def _ragflow_chunk(chunk: Any) -> dict[str, Any]:
    name = get_text(chunk, "document_name", "docnm_kwd") or ""
    box = items(next(iter(items(get(chunk, "positions"))), None))  # it opens with a page only for a PDF
    about = {"file": name, "url": get(chunk, "url"), "page": box[0] if box and name.lower().endswith(".pdf") else None}
    source = {"id": get(chunk, "id", "chunk_id"), "text": get(chunk, "content", "content_with_weight")}
    return source | origin_of(about, get(chunk, "document_metadata"))


def _open_webui(value: Any, answer: str) -> Sources | None:
    """It numbers files and pages as they first appear, so chunks share a number and one entry may hold several."""
    entries = items(value)
    if not entries or not all(
        isinstance(get(one, "document"), list) and get(one, "source") is not None for one in entries
    ):
        return None
    numbers: dict[str, int] = {}
    chunks = []
    for entry in entries:
        name, key, metadata = (
            get_text(get(entry, "source"), "name"),
            get(get(entry, "source"), "id"),
            get(entry, "metadata"),
        )
        abouts = iter(items(metadata))
        for text in get(entry, "document"):
            about = next(abouts, None)
            number = numbers.setdefault(as_id(get(about, "source") or key or name), len(numbers) + 1)
            origin = origin_of(None, about, first_page=0)  # its loaders are LangChain's
            named = {} if {"file", "url"} & origin.keys() else origin_of({"source": get_text(about, "name") or name})
            chunks.append({"id": str(number), "title": get_text(about, "title"), "text": text} | named | origin)
    return merged(chunks)


def _azure_demo(value: Any, answer: str) -> Sources | None:
    """Each data point is "name: text", and the answer cites the name."""
    if (points := get(value, "data_points")) is None:
        return None
    chunks = []
    for number, point in enumerate(items(points) or items(get(points, "text")), start=1):
        name, colon, text = point.partition(": ") if isinstance(point, str) else ("", "", "")
        page = _AZURE_PAGE.search(name)
        about = {"source": name[: page.start()], "page": page[1]} if page else {"source": name}
        chunks.append({"id": name, "text": text} | origin_of(about) if colon else read_document(point) | {"id": number})
    return merged(chunks)


def storm_sources(value: Any, answer: str) -> Sources | None:
    """Read STORM's url_to_info.json."""
    numbers, pages = get(value, "url_to_unified_index"), get(value, "url_to_info")
    if not isinstance(numbers, Mapping) or not isinstance(pages, Mapping):
        return None
    sources = []
    for url, number in sorted(numbers.items(), key=lambda pair: as_id(pair[1]).zfill(12)):
        snippets = (one for one in items(get(pages.get(url), "snippets")) if isinstance(one, str))
        sources.append({"id": number, "title": get(pages.get(url), "title"), "text": "\n\n".join(snippets), "url": url})
    return sources


_PRODUCTS: list[Callable[[Any, str], Sources | None]] = [_dify, _ragflow, _open_webui, _azure_demo, storm_sources]
