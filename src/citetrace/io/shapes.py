"""Convert a record from another tool's shape to the native one. docs/inputs.md lists the shapes."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from citetrace.errors import CitetraceError
from citetrace.io.cells import from_cell, split_labelled, split_piped
from citetrace.io.chat import question_of, read_messages
from citetrace.io.fields import get, get_text, items, plain_name, present
from citetrace.io.frameworks import ID_FIELDS, read_document, read_documents, with_every_key, with_keys
from citetrace.io.labels import converted_labels
from citetrace.io.records import LabelledRecord, Record, Source, as_id, validate
from citetrace.io.replies.citations import is_placed
from citetrace.io.replies.matching import Given, match
from citetrace.io.replies.parts import REPLY_FIELDS, is_reply, read_reply
from citetrace.io.replies.products import PRODUCT_FIELDS, listed_beside, listed_in, without_envelope
from citetrace.io.replies.reply import Reply
from citetrace.io.replies.tools import add_request, listed_documents

ROLES = {
    "id": ("id", "topic_id", "request_id", "qid", "query_id"),
    "question": ("question", "user_input", "input", "query", "topic"),
    "answer": ("answer", "response", "actual_output", "output", "responses"),
    "sources": (
        *("sources", "retrieved_contexts", "retrieval_context", "contexts", "docs", "documents", "source_documents"),
        *("source_nodes", "search_results", "passages", "context"),
    ),
    "reference": ("reference", "ground_truth", "expected_output", "reference_answer", "ground_truths"),
    "candidates": ("candidates",),
}
# A log may keep anything under these roles' names, so what does not fit them is passed over.
OPTIONAL_ROLES = ("reference", "candidates")
# RetrievalQA's answer. Logs keep a grade under this name too, so it counts only where nothing else can be the answer.
LAST_RESORT = "result"
# Where a record has several candidates for its answer, its sources' field tells which tool wrote it.
_ANSWER_BESIDE = {
    "sources": "answer",
    "contexts": "answer",
    "retrieved_contexts": "response",
    "retrieval_context": "actual_output",
    "docs": "output",
}
_OF_ROLES = tuple(name for names in ROLES.values() for name in names)
_CONVERTED = (*_OF_ROLES, "data", "content", "message", "choices", "text", "citations", "references")
_OF_OBJECTS = (*_OF_ROLES, *PRODUCT_FIELDS, "data", "retrieved_context_ids", LAST_RESORT)
_NUMBERED = re.compile(r"(?:source|context|document|doc|passage)_?(\d+)")
_NATIVE = frozenset(LabelledRecord.model_fields)
_NATIVE_SOURCE = frozenset(Source.model_fields)
# Compared without case or word breaks, which is quicker than `plain_name`.
_BREAKS = str.maketrans("", "", " _-")
_READ_AS = {name.translate(_BREAKS): name for name in (*_NATIVE, "citations", "annotations", "source_id")}
_READ_AS |= {name.translate(_BREAKS): role for role in ("id", "question") for name in ROLES[role]}
_OPTIONAL_AS = {name.translate(_BREAKS): name for role in OPTIONAL_ROLES for name in ROLES[role]}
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
        beside_sources = "sources" in roles and ("question" in roles or LAST_RESORT in names)
        return len(cells) > 1 - bool(self.library) and ("answer" in roles or beside_sources)


class Assembled(dict[str, Any]):
    """A record that was put together from the spans of a trace."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(fields)
        self.own: dict[str, Any] = {}  # the spans' other fields
        self.problem: str | None = None  # why it cannot be checked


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
        fields = {name: data[key] for key in data if (name := _OPTIONAL_AS.get(str(key).lower().translate(_BREAKS)))}
        return (
            data | {role: None for role in OPTIONAL_ROLES if role in data} | _optional(fields, layout)
            if fields
            else data
        )
    if isinstance(data, Assembled):
        if data.problem:
            raise CitetraceError(data.problem)
        layout = replace(layout, fields={})  # they named its spans
    if isinstance(data, Mapping):
        data = unwrapped(data)
        fields = {plain_name(key): value for key, value in data.items() if value is not None}
    elif not (fields := _attributes(data)):
        return data
    if isinstance(fields.get("data"), str) and "documents" in fields:  # Haystack
        fields["answer"] = fields.pop("data")
    fields = _with_library_entry(fields, layout)
    sources_key = next((name for name in layout.names("sources") if name in fields), None)
    reply = _reply(fields, data, sources_key, layout)
    native = {name: value for name, value in fields.items() if name not in _CONVERTED and isinstance(data, Mapping)}
    native |= {role: get(fields, *layout.names(role)) for role in ("id", "question")}
    native["question"] = question_of(native["question"])
    native["id"] = _plain_id(native["id"] or get(get(fields, "metadata"), "topic_id", "narrative_id") or native["id"])
    native |= present({"answer": reply and reply.text}) | _sources(fields, sources_key, reply or Reply(), layout)
    return native | _optional(fields, layout) | converted_labels(native)


def unwrapped(data: Any) -> Any:
    """Take a record out of what Haystack and RAGFlow wrap it in."""
    inner = data.get("init_parameters") if isinstance(data, Mapping) else None
    return without_envelope(inner if isinstance(inner, Mapping) else data)


def _optional(fields: dict[str, Any], layout: Layout) -> dict[str, Any]:
    return present({"reference": _reference(fields, layout), "candidates": _candidates(fields, layout)})


def _reference(fields: dict[str, Any], layout: Layout) -> str | None:
    """Find the first field that holds a right answer as text. Only older Ragas lists several."""
    for name in layout.names("reference"):
        with suppress(CitetraceError):
            value = from_cell(fields.get(name), name)
            if name == "ground_truths" and items(value) and all(isinstance(one, str) for one in value):
                return "\n".join(value)
            if isinstance(value, str) and value.strip():
                return value
    return None


def _candidates(fields: dict[str, Any], layout: Layout) -> list[dict[str, Any]] | None:
    """Read a list of further passages. Gemini's replies have this name too, but are no documents."""
    with suppress(CitetraceError):
        listed = from_cell(get(fields, *layout.names("candidates")), "candidates")
        found = []
        for one in items(listed.tolist() if callable(getattr(listed, "tolist", None)) else listed):
            is_key = layout.library and isinstance(one, str | int)
            entry = layout.library.entry(as_id(one)) if layout.library and is_key else None
            key = one if entry else get(one, *ID_FIELDS)
            found.append(read_document(entry or one) | present({"id": key}))
        return found if any(isinstance(one.get("text"), str) for one in found) else None
    return None


def _is_native(data: Any, layout: Layout) -> bool:
    if type(data) is not dict or layout.fields or layout.library or layout.first_id != 1:
        return False
    sources = data.get("sources")
    if type(sources) is not list or type(data.get("answer")) is not str:
        return False
    for key in data.keys() - _NATIVE:
        if (name := _READ_AS.get(str(key).lower().translate(_BREAKS))) and (name not in data or name not in _NATIVE):
            return False
    return not isinstance(data.get("question"), list | tuple) and all(
        type(one) in (str, Source)
        or (type(one) is dict and one.keys() <= _NATIVE_SOURCE and type(one.get("author")) is not list)
        for one in sources
    )


def _attributes(data: Any) -> dict[str, Any]:
    """Read an object's fields. Of a reply's, the first is enough: Gemini's `text` is a property that logs warnings."""
    kept = ({name: value} for name in REPLY_FIELDS if (value := get(data, name)) is not None)
    return present({name: get(data, name) for name in _OF_OBJECTS}) | next(kept, {})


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
    if not names and LAST_RESORT in fields and "answer" not in layout.fields and not is_reply(fields):
        names = [LAST_RESORT]
    if not names:  # it may be an API's reply itself
        if "answer" in layout.fields or not is_reply(fields):
            return None
        own = {name: value for name, value in fields.items() if name != sources_key}
        return read_reply(own if isinstance(data, Mapping) else data)
    answer = fields[names[0]]
    are_parts = all(get(part, "type", "text", "citations_content", "reasoning_content") for part in items(answer))
    if isinstance(answer, int | float) or not are_parts:
        raise CitetraceError(f"field '{names[0]}': input should be a valid string")
    citations = filter(is_placed, items(from_cell(fields.get("citations"), "citations")))
    beside = {"citations": list(citations), "annotations": fields.get("annotations")}
    reply = read_reply(answer, beside | {"grounding_metadata": fields.get("grounding_metadata")})
    if reply.listed is None:
        reply.listed = listed_beside(fields, reply.text)
    return reply


def _sources(fields: dict[str, Any], sources_key: str | None, reply: Reply, layout: Layout) -> dict[str, Any]:
    """Give a record's sources and attributions, as far as it has any."""
    if reply.citations or not sources_key:
        add_request(reply, from_cell(fields.get("messages") or get(fields.get("request"), "messages"), "messages"))
    given: Given | None
    if sources_key:
        given = _in_field(fields, sources_key, reply, layout)
    elif numbered := [(found[1], value) for name, value in fields.items() if (found := _NUMBERED.fullmatch(name))]:
        given = Given([{"id": number, "text": value} for number, value in numbered])
    elif reply.listed:
        given = Given(reply.listed)
    else:
        has_text = any(read_document(one.document).get("text") for one in reply.carried)
        is_carried = has_text or (reply.carried and (reply.citations or not layout.library))
        given = None if is_carried else _kept_apart(fields, reply, layout)
    if given and not (reply.citations and isinstance(given.sources, list)):
        return {"sources": given.sources}
    look_up = layout.library.entry if layout.library else lambda _: None
    matched = match(reply, given, layout.first_id, look_up)
    if not given and not matched.sources:
        return {}
    return {"sources": matched.sources} | ({"attributions": matched.attributions} if matched.attributions else {})


def _in_field(fields: dict[str, Any], key: str, reply: Reply, layout: Layout) -> Given:
    """Read the field that holds a record's sources."""
    value = from_cell(fields[key], key)
    if (listed := listed_in(value, reply.text)) is not None:
        return Given(listed)
    if isinstance(value, str):
        value = split_labelled(value, key)
        if isinstance(value, str) and (key == "retrieval_context" or (key == "context" and "actual_output" in fields)):
            value = split_piped(value)
    elif isinstance(value, dict) and isinstance(fields[key], str):  # it is a source's text, unless it holds sources
        holds = value.keys() & {"id", "title"} or get_text(value, "text") or all(map(str.isdecimal, map(str, value)))
        value = value if holds else fields[key]
    if layout.library and (names := items(value)) and any(layout.library.entry(as_id(name)) for name in names):
        return Given(_look_up(names, layout))
    if blocks := listed_documents(items(value)):
        value = [with_every_key(one.document) if reply.shows_every_key else one.document for one in blocks]
    sources = read_documents(value, reply.text, layout.first_id, by_position=key == "docs")
    if key == "retrieved_contexts" and (ids := items(from_cell(fields.get("retrieved_context_ids"), "ids"))):
        if len(ids) != len(items(sources)):
            raise CitetraceError(f"{len(ids)} retrieved_context_ids for {len(items(sources))} retrieved_contexts")
        return Given(with_keys(sources, ids, reply.text))
    return Given(sources, [one.among for one in blocks])


def _kept_apart(fields: dict[str, Any], reply: Reply, layout: Layout) -> Given | None:
    """Find the sources of a record that holds none: in the library, or at last in what the reply's tools gave."""
    references = items(from_cell(get(fields, "references", "retrieved_context_ids"), "references"))
    if names := references + [citation.source for citation in reply.citations if isinstance(citation.source, str)]:
        return Given(_look_up(names, layout), order=[as_id(name) for name in references])
    if fields.get("references") == []:
        return Given([])
    if layout.library:
        return Given(read_documents(layout.library.sources, reply.text, layout.first_id))
    _, returned = read_messages([("tool", text) for text in reply.tool_output])
    return Given(returned) if returned or reply.listed is not None else None


def _look_up(names: list[Any], layout: Layout) -> list[dict[str, Any]]:
    """Fetch sources by id. One that the library lacks has no text, so its citations are reported as unchecked."""
    if not (library := layout.library):
        raise CitetraceError(_NEEDS_LIBRARY)
    return [read_document(library.entry(key) or {}) | {"id": key} for key in dict.fromkeys(map(as_id, names))]
