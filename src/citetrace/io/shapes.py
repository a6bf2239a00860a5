"""Convert a record from another tool's shape to the native one. docs/inputs.md lists the shapes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from citetrace.errors import CitetraceError
from citetrace.io.chat import question_of
from citetrace.io.frameworks import Reply, attributions, get, items, read_documents, read_reply, split_labelled
from citetrace.io.records import Record, as_id, validate
from citetrace.io.tables import from_cell

ROLES = {
    "id": ("id", "topic_id", "request_id", "qid", "query_id"),
    "question": ("question", "user_input", "input", "query", "topic"),
    "answer": ("answer", "response", "actual_output", "output", "responses"),
    "sources": (
        *("sources", "retrieved_contexts", "retrieval_context", "contexts", "docs", "documents", "source_documents"),
        *("source_nodes", "search_results", "passages", "context"),
    ),
}
# Where a record has several candidates for its answer, its sources' field tells which tool wrote it.
_ANSWER_BESIDE = {
    "sources": "answer",
    "contexts": "answer",
    "retrieved_contexts": "response",
    "retrieval_context": "actual_output",
    "docs": "output",
}
_OF_OBJECTS = (*(name for names in ROLES.values() for name in names), "data", "content", "message", "choices", "text")
_NUMBERED = re.compile(r"(?:source|context|document|doc|passage)_?(\d+)")
_WORD_BREAK = re.compile(r"[\s-]+|(?<=[a-z])(?=[A-Z])")
_NATIVE_SOURCE = {"id", "title", "text"}
_NEEDS_LIBRARY = "its sources are in another file; give that with --sources"


class Library(Protocol):
    """Sources that are kept apart from the answers."""

    def entry(self, key: str) -> dict[str, Any] | None:
        """Look up a source by its id."""

    @property
    def sources(self) -> list[Any]:
        """All sources, for a record that names none."""


@dataclass(frozen=True)
class Layout:
    """Where a record keeps its fields and sources."""

    fields: Mapping[str, str] = field(default_factory=dict)  # by role, where a name is not among the usual ones
    first_id: int = 1  # of sources without ids
    library: Library | None = None

    def names(self, role: str) -> Sequence[str]:
        """List the field names that may play this role."""
        return [plain_name(self.fields[role])] if role in self.fields else ROLES[role]

    def is_header(self, cells: Sequence[str]) -> bool:
        """Tell whether these cells name an answer column, or a question and a sources column."""
        names = {plain_name(cell) for cell in cells}
        roles = {role for role in ROLES if not names.isdisjoint(self.names(role))}
        return len(cells) > 1 - bool(self.library) and ("answer" in roles or {"question", "sources"} <= roles)


def plain_name(name: Any) -> str:
    """Normalise a field's name to snake case."""
    return _WORD_BREAK.sub("_", str(name).strip()).casefold()


def to_record(data: Any, layout: Layout) -> Record:
    """Convert and validate a record in any known shape."""
    return data if isinstance(data, Record) else validate(to_native(data, layout), Record)


def gather_record(record: Any, given: Mapping[str, Any], layout: Layout) -> Record:
    """Make a record of the arguments of `check`: a whole one, or fields that add to it or take its place."""
    if unknown := given.keys() - {"id", "question", "sources", "answer", "prompt"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    sources, answer = given.get("sources"), given.get("answer")
    if record is not None and (sources is not None or answer is not None):
        raise CitetraceError("give either a record, or its sources and answer")
    fields = {name: value for name, value in given.items() if value is not None and (value or name != "question")}
    if record is None and (sources is not None or isinstance(answer, str | None)):
        return to_record(fields, layout)
    fields.pop("answer", None)  # it holds its own sources
    return to_record(to_record(answer if record is None else record, layout).model_dump() | fields, layout)


def to_native(data: Any, layout: Layout) -> Any:
    """Convert a record, keeping its other keys. What is missing or of the wrong type is left to validation."""
    if _is_native(data, layout):
        return data
    if isinstance(data, Mapping):
        data = get(data, "init_parameters") or data
        fields = {plain_name(key): value for key, value in data.items() if value is not None}
    elif not (fields := {name: value for name in _OF_OBJECTS if (value := get(data, name)) is not None}):
        return data
    if isinstance(fields.get("data"), str) and "documents" in fields:  # Haystack
        fields["answer"] = fields.pop("data")
    fields = _with_library_entry(fields, layout)
    sources_key = next((name for name in layout.names("sources") if name in fields), None)
    reply = _reply(fields, data, sources_key, layout)
    native = {name: value for name, value in fields.items() if name not in (*_OF_OBJECTS, "citations", "references")}
    native |= {role: get(fields, *layout.names(role)) for role in ("id", "question")}
    native["question"] = question_of(native["question"])
    native["id"] = _plain_id(native["id"] or get(get(fields, "metadata"), "topic_id", "narrative_id") or native["id"])
    if (sources := _sources(fields, sources_key, reply, layout)) is not None:
        native["sources"] = sources
    if reply is not None:
        native["answer"] = reply.text
        if reply.citations and isinstance(sources, list):
            listed = [] if sources_key else items(from_cell(fields.get("references"), "references"))  # may repeat an id
            ids = map(as_id, listed or (source.get("id") for source in sources))
            native["attributions"] = attributions(reply.citations, list(ids))
    return native | _labels(native)


def _is_native(data: Any, layout: Layout) -> bool:
    if type(data) is not dict or layout.fields or layout.library or layout.first_id != 1:
        return False
    sources = data.get("sources")
    if type(sources) is not list or "citations" in data or "source_id" in data:
        return False
    plain = all(type(one) is str or (type(one) is dict and one.keys() <= _NATIVE_SOURCE) for one in sources)
    asked = "question" in data or not any(name in data for name in ROLES["question"])
    return plain and asked and not isinstance(data.get("question"), list | tuple) and type(data.get("answer")) is str


def _plain_id(value: Any) -> Any:
    """Undo pandas' "7.0" for 7, which it writes in a column that has a gap."""
    return value.removesuffix(".0") if isinstance(value, str) and value.removesuffix(".0").isdecimal() else value


def _with_library_entry(fields: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """Add the sources and prompt that RAGTruth and FACTUM keep in a second file, under `source_id`."""
    if "source_id" not in fields or any(name in fields for name in layout.names("sources")):
        return fields
    key = as_id(_plain_id(fields["source_id"]))
    if (entry := layout.library.entry(key) if layout.library else None) is None:
        raise CitetraceError(f"source_id {key!r} is not in the sources" if layout.library else _NEEDS_LIBRARY)
    info = entry.get("source_info")
    sources = get(entry, "passages", "context", "sources") or get(info, "passages") or info or [entry]
    if isinstance(sources, Mapping):
        sources = [json.dumps(sources, ensure_ascii=False)]
    question = get(info, "question") or get(entry, "question", "title")
    return {"question": question, "prompt": entry.get("prompt"), "passages": sources, "group": key} | fields


def _reply(fields: dict[str, Any], data: Any, sources_key: str | None, layout: Layout) -> Reply | None:
    names = [name for name in layout.names("answer") if name in fields]
    if (usual := _ANSWER_BESIDE.get(sources_key or "")) in names:
        names = [usual]
    if len(names) > 1 and fields[names[0]] != fields[names[1]]:
        raise CitetraceError(f"either '{names[0]}' or '{names[1]}' could be the answer; give --field answer=NAME")
    if not names:  # it may be an API's reply itself
        is_reply = "answer" not in layout.fields and not {"content", "message", "choices", "text"}.isdisjoint(fields)
        return read_reply(fields if isinstance(data, Mapping) else data) if is_reply else None
    answer = fields[names[0]]
    if not isinstance(answer, str):
        if isinstance(answer, int | float) or not all(get(part, "type", "text") for part in items(answer)):
            raise CitetraceError(f"field '{names[0]}': input should be a valid string")
        return read_reply(answer)
    citations = items(from_cell(fields.get("citations"), "citations"))
    spanned = [one for one in citations if get(one, "start") is not None and get(one, "sources", "document_ids")]
    return read_reply({"text": answer, "citations": spanned, "annotations": fields.get("annotations")})


def _sources(fields: dict[str, Any], sources_key: str | None, reply: Reply | None, layout: Layout) -> Any:
    text = reply.text if reply else ""
    if sources_key:
        given = from_cell(fields[sources_key], sources_key)
        if isinstance(given, str) and sources_key != "sources":
            given = split_labelled(given)
        elif isinstance(given, dict) and isinstance(fields[sources_key], str) and not given.keys() & _NATIVE_SOURCE:
            given = given if all(key.isdecimal() for key in map(str, given)) else fields[sources_key]
        if layout.library and (names := items(given)) and any(layout.library.entry(as_id(name)) for name in names):
            return _look_up(names, layout)
        sources = read_documents(given, text, layout.first_id, by_position=sources_key == "docs")
        if sources_key == "retrieved_contexts" and (
            ids := items(from_cell(fields.get("retrieved_context_ids"), "ids"))
        ):
            if len(ids) != len(items(sources)):
                raise CitetraceError(f"{len(ids)} retrieved_context_ids for {len(items(sources))} retrieved_contexts")
            sources = [source | {"id": name} for source, name in zip(sources, ids, strict=True)]
        return sources
    if numbered := [(found[1], value) for name, value in fields.items() if (found := _NUMBERED.fullmatch(name))]:
        return [{"id": number, "text": value} for number, value in numbered]
    blocks = [block for message in items(fields.get("messages")) for block in items(get(message, "content"))]
    if carried := [b for b in blocks if get(b, "type") in ("document", "search_result")] or (reply and reply.documents):
        return _merged(read_documents(carried, text, layout.first_id))
    named = [citation.source for citation in reply.citations if isinstance(citation.source, str)] if reply else []
    if names := items(from_cell(get(fields, "references", "retrieved_context_ids"), "references")) + named:
        return _look_up(names, layout)
    if fields.get("references") == []:
        return []
    return read_documents(layout.library.sources, text, layout.first_id) if layout.library else None


def _look_up(names: list[Any], layout: Layout) -> Any:
    """Fetch sources by id. One that the library lacks has no text, so its citations are reported as unchecked."""
    if not (library := layout.library):
        raise CitetraceError(_NEEDS_LIBRARY)
    keys = dict.fromkeys(map(as_id, names))
    return [read_documents([library.entry(key) or {}], "", 1)[0] | {"id": key} for key in keys]


def _merged(sources: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Merge sources with the same id: a reply repeats a source for each citation or chunk of it."""
    merged: dict[str, dict[str, Any]] = {}
    for source in sources:
        first = merged.setdefault(as_id(source.get("id")), dict(source))
        if isinstance(text := source.get("text"), str) and text not in str(first.get("text") or ""):
            first["text"] = f"{first.get('text') or ''}\n\n{text}".lstrip()
    return list(merged.values())


def _labels(native: dict[str, Any]) -> dict[str, Any]:
    """Convert FACTUM's labels (one per citation, `good` if supported) and RAGTruth's (unsupported spans)."""
    labels, answer = from_cell(native.get("labels"), "labels") if "labels" in native else None, native.get("answer")
    if not isinstance(labels, list) or not isinstance(answer, str):
        return {}
    if "source_id" not in native or any(get(label, "label_type") is None for label in labels):
        return {"labels": labels}
    spans = [{"start": get(label, "start"), "end": get(label, "end")} for label in labels]
    ids = [answer[s["start"] : s["end"]] if type(s["start"]) is type(s["end"]) is int else "" for s in spans]
    if not labels or not all(map(str.isdecimal, ids)) or re.search("Conflict|Baseless", str(labels)):
        return {"labels": [], "unsupported_spans": spans}
    supports = ["partial" if get(label, "label_type") == "good" else "none" for label in labels]
    return {"labels": [s | {"source": n, "support": v} for s, n, v in zip(spans, ids, supports, strict=True)]}
