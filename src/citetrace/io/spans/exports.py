"""Read a span of OpenInference or Langfuse from any form in which it is exported."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from citetrace.errors import CitetraceError
from citetrace.io.cells import from_cell
from citetrace.io.fields import get, items, plain_name, present
from citetrace.io.json_rows import OTLP_LEVELS
from citetrace.io.records import as_id
from citetrace.io.shapes import Layout

# A row that is a span, or holds some, has one of these.
_SIGNS = frozenset(map(plain_name, ["trace_id", "context.trace_id", "context", "observations", *OTLP_LEVELS]))
# Langfuse's names, once a spreadsheet or a warehouse has put them in one letter case.
_RUN_TOGETHER = {"traceid": "trace_id", "starttime": "start_time", "parentobservationid": "parent_observation_id"}
_OBSERVATIONS = {"SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING"}
_OBSERVATIONS |= {"GUARDRAIL"}
_DOCUMENTS = ("reranker.output_documents", "retrieval.documents")
_LISTS = (*_DOCUMENTS, "llm.input_messages", "llm.output_messages")
_TEXTS = re.compile(
    r"(?:llm\.|langfuse\.\w+\.|reranker\.)?(?:input|output)(?:\Z|[._])|retrieval\.|embedding\.|llm\.prompts"
)
_LANGFUSE_METADATA = re.compile(r"langfuse\.(?:trace|observation)\.(metadata.*)")
_BASE64_ID = re.compile(r"[\w+/]{22}==|[\w+/]{11}=", re.ASCII)
_HIDDEN = "__REDACTED__"
_MOST_LISTED = 10_000


@dataclass(frozen=True)
class Span:
    """One step of a trace. The trace itself has the id "", and is the parent of its roots."""

    trace: str
    id: str = ""
    parent: str = ""
    name: str = ""
    kind: str = ""  # OpenInference's, such as "LLM" or "RETRIEVER"
    start: float = 0  # in its export's own unit
    input: Any = None
    output: Any = None
    documents: list[Any] | None = None
    messages: list[Any] | None = None  # that a model was sent
    reply: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)  # all but the texts, for `--keep`


def names_spans(cells: Sequence[str]) -> bool:
    """Tell whether a table's header is that of an export."""
    names = set(map(_name, cells))
    return "context.trace_id" in names or {"trace_id", "type", "start_time"} <= names


def spans_in(data: Any, layout: Layout) -> list[Span] | None:
    """Read a row's spans, or give None if it is no export. One with its own answer or sources is a record."""
    if isinstance(data, BaseModel) and {"trace_id", "observations"} & type(data).model_fields.keys():
        data = data.model_dump()  # from Langfuse's client
    if not isinstance(data, Mapping) or _SIGNS.isdisjoint(map(_name, data)):
        return None
    own = {*layout.names("sources"), *layout.names("answer"), "source_1"} - ({"output"} - {*layout.fields.values()})
    if any(plain_name(name) in own and not get(_parsed(one), "trace_id") for name, one in present(data).items()):
        return None
    return list(_spans({_RUN_TOGETHER.get(plain_name(name), name): one for name, one in data.items()})) or None


def _name(name: Any) -> str:
    return _RUN_TOGETHER.get(plain := plain_name(name), plain)


def _spans(data: Any, resource: Any = None) -> Iterator[Span]:
    resource = get(data, "resource") or resource
    if inner := items(get(data, *OTLP_LEVELS, "spans")):
        yield from (span for one in inner for span in _spans(one, resource))
    elif observed := [span for one in items(_parsed(get(data, "observations"))) if (span := _observation(one))]:
        whole = get(data, "trace") if isinstance(get(data, "trace"), Mapping) else data
        own = {name: one for name, one in whole.items() if name not in ("observations", "scores")}
        start = min(one.start for one in observed)
        yield replace(_of_langfuse(own), trace=observed[0].trace, id="", kind="", start=start)
        yield from observed
    elif span := _observation(data) or _otel_span(data, resource):
        yield span


def _observation(data: Any) -> Span | None:
    is_typed = str(get(data, "type")).upper() in _OBSERVATIONS
    return _of_langfuse(data) if is_typed and get(data, "trace_id") and get(data, "start_time") else None


def _of_langfuse(data: Mapping[str, Any]) -> Span:
    return Span(
        trace=_id(get(data, "trace_id")),
        id=_id(get(data, "id")) or _id((get(data, "name"), get(data, "start_time"))),
        parent=_id(get(data, "parent_observation_id")),
        name=str(get(data, "name") or ""),
        kind=_kind(get(data, "type")),
        start=_time(get(data, "start_time")),
        input=_parsed(get(data, "input")),
        output=_parsed(get(data, "output")),
        fields=dict(_flat({name: _parsed(one) for name, one in data.items() if name not in ("input", "output")})),
    )


def _otel_span(data: Any, resource: Any) -> Span | None:
    """Read a span of OTLP, of the SDK's console, or of Phoenix's API or DataFrame."""
    context = _parsed(get(data, "context"))
    trace, own = (get(data, name, f"context.{name}") or get(context, name) for name in ("trace_id", "span_id"))
    start = get(data, "start_time_unix_nano", "start_time")
    if not (trace and own and start and isinstance(data, Mapping)):
        return None
    columns = {str(name)[11:]: one for name, one in data.items() if str(name).startswith("attributes.")}
    given = _pairs(get(resource, "attributes")) | _pairs(_parsed(get(data, "attributes"))) | columns
    found = dict(_flat({name: _parsed(one) if name in (*_LISTS, "metadata") else one for name, one in given.items()}))
    documents = next(filter(None, (_listed(found, name) for name in _DOCUMENTS)), None)
    replies = _listed(found, "llm.output_messages")
    name = str(get(data, "name") or "")
    return Span(
        trace=_id(trace),
        id=_id(own) or str(own),
        parent=_id(get(data, "parent_span_id", "parent_id")),
        name=name,
        kind=_kind(get(found, "openinference.span.kind", "langfuse.observation.type") or get(data, "span_kind")),
        start=_time(start),
        input=_parsed(get(found, "input.value", "langfuse.observation.input")),
        output=_parsed(get(found, "output.value", "langfuse.observation.output")),
        documents=documents and list(map(_document, documents)),
        messages=list(map(_message, _listed(found, "llm.input_messages"))) or None,
        reply=_message(replies[0])["content"] if replies else None,
        fields={"name": name} | dict(_own_fields(found)),
    )


def _own_fields(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        if about := _LANGFUSE_METADATA.fullmatch(name):
            yield from _flat({about[1]: _parsed(value)})
        elif not _TEXTS.match(name):
            yield name, value


def _pairs(attributes: Any) -> dict[str, Any]:
    """Read attributes, which OTLP lists as keys with typed values."""
    if isinstance(attributes, Mapping):
        return dict(attributes)
    return {str(get(one, "key")): _untyped(get(one, "value")) for one in items(attributes)}


def _untyped(value: Any) -> Any:
    if (array := get(value, "array_value")) is not None:
        return [_untyped(one) for one in items(get(array, "values"))]
    if (pairs := get(value, "kvlist_value")) is not None:
        return _pairs(get(pairs, "values"))
    with suppress(TypeError, ValueError, OverflowError):
        return int(get(value, "int_value"))
    return get(value, "string_value", "bool_value", "double_value")


def _flat(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give nested values the dotted names that OpenTelemetry has for them. Exports nest them to any degree."""
    if isinstance(value, list) and any(isinstance(one, Mapping) for one in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        yield from (pair for name, one in value.items() for pair in _flat(one, f"{prefix}{name}."))
    elif value is not None and not (isinstance(value, str) and value == _HIDDEN):
        yield prefix[:-1], value


def _below(attributes: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name[len(prefix) + 1 :]: one for name, one in attributes.items() if name.startswith(f"{prefix}.")}


def _listed(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Rebuild a list. An SDK drops attributes past its limit, so a missing item keeps its place."""
    found: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in _below(attributes, prefix).items():
        index, _, rest = name.partition(".")
        if index.isdecimal() and len(index) < 10 and int(index) < _MOST_LISTED:
            found[int(index)][rest] = value
    return [found[index] for index in range(max(found, default=-1) + 1)]


def _document(fields: dict[str, Any]) -> dict[str, Any]:
    """Give LangChain's form, in which an id is a store's key and `page` counts from 0."""
    about = _parsed(fields.get("document.metadata"))
    about = _below(fields, "document.metadata") | (about if isinstance(about, dict) else {})
    about |= present({"url": fields.get("document.url"), "file": fields.get("document.name")})
    return {"id": fields.get("document.id"), "page_content": str(fields.get("document.content", "")), "metadata": about}


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    parts = (part for part in _listed(fields, "message.contents") if part.get("message_content.type") in (None, "text"))
    text = fields.get("message.content") or "".join(str(part.get("message_content.text", "")) for part in parts)
    return {"role": fields.get("message.role", "user"), "content": str(text)}


def _parsed(value: Any) -> Any:
    """Parse a value that is kept as JSON, which Langfuse's download does twice, or as Python prints it."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                with suppress(CitetraceError):
                    return from_cell(value, "")
    return value


def _kind(kind: Any) -> str:
    return str(kind or "").upper().replace("GENERATION", "LLM")


def _id(value: Any) -> str:
    """Give an id in hex, as the tools show it. Protobuf's JSON has it in base 64."""
    text = "" if value is None else as_id(value).encode(errors="replace").decode()
    return base64.b64decode(text.replace("_", "/")).hex() if _BASE64_ID.fullmatch(text) else text.removeprefix("0x")


def _time(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return number if (number := float(value)) == number else 0
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return 0
