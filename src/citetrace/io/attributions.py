"""Answers whose citations stand beside the text: from TREC, Anthropic, Cohere and OpenAI."""

import re
from dataclasses import dataclass, field
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.documents import as_id, get, items

_LINK = re.compile(r"\(?\[[^\]]*\](?:\(\S*\))?\)?|【[^】]*】")
_COHERE_POSITION = re.compile(r"doc[:_](\d+)")


@dataclass(frozen=True)
class Pointer:
    """text[start:end] cites a source, named by its id or by its position from 0."""

    start: int
    end: int
    source: str | int
    is_marker: bool = False


@dataclass
class Reply:
    text: str = ""
    pointers: list[Pointer] = field(default_factory=list)
    documents: list[Any] = field(default_factory=list)  # those that the reply itself carries


def read_reply(value: Any) -> Reply:
    reply = Reply()
    _add(reply, value, depth=0)
    return reply


def _add(reply: Reply, part: Any, depth: int) -> None:
    kind = get(part, "type")
    if depth > 8 or kind in ("thinking", "reasoning", "tool_use", "server_tool_use"):
        return
    if isinstance(part, str):
        reply.text += part
    elif isinstance(part, list | tuple):
        for one in part:
            # TREC lists sentences, where an API lists pieces of one text.
            reply.text += " " * bool(reply.text[-1:].strip() and not isinstance(one, str) and not get(one, "type"))
            _add(reply, one, depth + 1)
    elif kind == "file_search_call":
        reply.documents += [_found_file(result) for result in items(get(part, "results"))]
    else:
        start = len(reply.text)
        choices = items(get(part, "choices"))
        inner = choices[0] if choices else get(part, "output", "message", "content", "text", "value")
        if inner is None and not depth:
            raise CitetraceError("the answer is neither a text nor a reply of a known shape")
        _add(reply, inner or "", depth + 1)
        reply.documents += items(get(get(part, "context"), "citations")) + items(get(part, "documents"))
        citations = get(part, "citations")
        for citation in list(citations) if isinstance(citations, dict) else items(citations):
            _add_citation(reply, citation, start)
        for annotation in items(get(part, "annotations")):
            _add_annotation(reply, annotation, start)


def _add_citation(reply: Reply, citation: Any, start: int) -> None:
    whole = (start, len(reply.text))
    if isinstance(citation, str | int):
        if "://" not in str(citation):  # Perplexity lists the addresses that its markers count through
            reply.pointers.append(Pointer(*whole, citation))
    elif (index := get(citation, "document_index", "search_result_index")) is not None:
        reply.pointers.append(Pointer(*whole, _whole_number(index)))
    elif get(citation, "start") is not None:
        span = [start + _whole_number(get(citation, bound)) for bound in ("start", "end")]
        for source in items(get(citation, "sources", "document_ids")):
            name = as_id(get(source, "id") or source)
            if document := get(source, "document", "tool_output"):
                reply.documents.append({"id": name, "data": document})
            reply.pointers.append(Pointer(span[0], span[1], name))
    elif url := get(citation, "url"):
        reply.documents.append({"id": url, "title": get(citation, "title"), "text": get(citation, "cited_text")})
        reply.pointers.append(Pointer(*whole, url))
    else:
        raise CitetraceError("a citation is of no known shape")


def _add_annotation(reply: Reply, annotation: Any, offset: int) -> None:
    inner = get(annotation, "url_citation", "file_citation") or annotation
    if (source := get(inner, "file_id", "url")) is None or get(annotation, "type") == "file_path":
        return
    reply.documents.append({"id": source, "title": get(inner, "filename", "title")})
    holder = annotation if get(annotation, "start_index", "index") is not None else inner
    start, end = (offset + _whole_number(get(holder, bound, "index")) for bound in ("start_index", "end_index"))
    reply.pointers.append(Pointer(start, end, as_id(source), is_marker=bool(_LINK.fullmatch(reply.text[start:end]))))


def _found_file(result: Any) -> dict[str, Any]:
    text = get(result, "text") or get(result, "content")
    return {"id": get(result, "file_id"), "title": get(result, "filename", "file_name"), "text": text}


def _whole_number(value: Any) -> int:
    if type(value) is not int and not (isinstance(value, float) and value.is_integer()):
        raise CitetraceError("a citation's position is not a whole number")
    return int(value)


def attributions(pointers: list[Pointer], ids: list[str]) -> list[dict[str, Any]]:
    """A position with no source keeps a name that no source has."""
    found = []
    for pointer in pointers:
        source = pointer.source
        if isinstance(source, str) and source not in ids and (position := _COHERE_POSITION.fullmatch(source)):
            source = int(position[1])
        if isinstance(source, int):
            source = ids[source] if 0 <= source < len(ids) else f"index {source}"
        span = {"start": pointer.start, "end": pointer.end}
        found.append(span | {"source": source, "marker": span if pointer.is_marker else None})
    return found
