"""Convert other tools' objects: retrieved documents to sources, and API replies to answers with attributions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.records import as_id

TEXT_FIELDS = ("text", "page_content", "content", "contents", "passage", "segment", "snippet", "body")
ID_FIELDS = ("id", "docid", "doc_id", "_id", "document_id", "file_id", "id_")

_MARKED = re.compile(r'(?:[\[【](?:(?:source|id): ?)?|<co>|"document_id": ?")([^\[\]【】†<"\n]{1,500})', re.IGNORECASE)
_RENUMBERED = re.compile(r"Source (\d+):\s*")
_LABELLED = re.compile(r"(?:^|\n)[ \t]*\[?(?:passage|source|document)[ :\[]*(\d+)(?:\]:?|:)[ \t]*", re.IGNORECASE)
_LINK = re.compile(r"\(?\[[^\]]*\](?:\(\S*\))?\)?|【[^】]*】")
_COHERE_POSITION = re.compile(r"doc[:_](\d+)")


def get(holder: Any, *names: str) -> Any:
    """Return the first of these keys or attributes that is present and not None."""
    if isinstance(holder, str | list | tuple) or holder is None:
        return None
    for name in names:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if value is not None and not callable(value):
            return value
    return None


def items(value: Any) -> list[Any]:
    """Return a list or tuple as a list, and anything else as an empty one."""
    return list(value) if isinstance(value, list | tuple) else []


def read_documents(value: Any, answer: str, first_id: int, *, by_position: bool = False) -> Any:
    """Convert documents to sources. What is not understood is passed on, for validation to name.

    A framework's ids are keys into its store, which the model has seldom seen: they count only if the answer cites one.
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        keyed = not get(value, *TEXT_FIELDS, *ID_FIELDS)
        value = [{**_document(one)[0], "id": key} for key, one in value.items()] if keyed else [value]
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple):
        return value
    read = [_document(one) for one in value]
    documents = [document for document, _ in read]
    named = {item.strip() for inside in _MARKED.findall(answer) for item in [inside, *inside.split(",")]}
    files = [str(_file_name(one) or source.get("title") or "") for one, source in zip(value, documents, strict=True)]
    aliases = [files, [PurePath(name).name for name in files], [PurePath(name).stem for name in files]]
    explicit = not by_position and any(document.get("id") is not None for document in documents)
    for keys in [] if explicit else [["" if key is None else as_id(key) for _, key in read], *aliases]:
        used = named.intersection(keys)
        numbers = {name for name in named if name.isdecimal()}
        by_number = numbers and numbers <= used and not by_position
        if all(keys) and len(set(keys)) == len(keys) and (used - numbers or by_number):
            return [document | {"id": key} for document, key in zip(documents, keys, strict=True)]
    if by_position or all(document.get("id") is None for document in documents):
        return [document | {"id": str(number)} for number, document in enumerate(documents, start=first_id)]
    return [{name: one for name, one in document.items() if one is not None} for document in documents]


def split_labelled(text: str) -> list[dict[str, Any]] | str:
    """Split passages that were joined into one text under labels such as "passage 1:"."""
    before, *parts = _LABELLED.split(text)
    if before.strip() or not parts or parts[::2] != [str(n) for n in range(1, len(parts) // 2 + 1)]:
        return text
    return [{"id": number, "text": body.strip()} for number, body in zip(parts[::2], parts[1::2], strict=True)]


def _document(one: Any) -> tuple[dict[str, Any], Any]:
    """Return a source, and its key in a framework's store."""
    if isinstance(one, str) or one is None:
        return {"text": one}, None
    if isinstance(one, int | float | list | tuple):
        raise CitetraceError(f"a source must be a text or an object, not {type(one).__name__}")
    one = get(one, "kwargs", "init_parameters") or one  # as LangChain and Haystack serialise
    if (node := get(one, "node")) is not None:
        text = get(node, "text") or get(get(node, "text_resource"), "text") or ""
        number = _RENUMBERED.match(text) if isinstance(text, str) else None
        fields = {"id": number[1], "text": text[number.end() :]} if number else {"text": text}
        return fields | {"title": _title(node)}, get(node, "id_")
    text, about = _text(one), get(one, "metadata", "meta")
    if get(one, "page_content") is not None or get(one, "meta") is not None or get(one, "source_index") is not None:
        number = get(about, "source_index") or get(one, "source_index")
        key = get(about, "id") or get(one, "id")
        return {"id": number, "title": _title(one), "text": text}, key
    return {"id": get(one, "id"), "title": _title(one), "text": text}, get(one, *ID_FIELDS)


def _text(one: Any) -> Any:
    inner = get(one, "data", "document", "source")  # Cohere's and Anthropic's wrappers
    text = get(one, *TEXT_FIELDS)
    if text is None:
        text = get(one, "data") if isinstance(get(one, "data"), str) else get(inner, *TEXT_FIELDS)
    if text is None and get(inner, "type") == "text":
        text = get(inner, "data")
    if isinstance(text, list | tuple):
        return "\n".join(block if isinstance(block, str) else str(get(block, "text") or "") for block in text)
    return text


def _file_name(one: Any) -> Any:
    return get(get(get(one, "node") or one, "metadata", "meta"), "source", "file_name", "file_path")


def _title(one: Any) -> Any:
    holders = (one, get(one, "metadata", "meta", "data", "document"))
    return next((title for holder in holders if isinstance(title := get(holder, "title", "filename"), str)), None)


@dataclass(frozen=True)
class _Citation:
    """text[start:end] cites a source, named by its id or by its position from 0."""

    start: int
    end: int
    source: str | int
    is_marker: bool = False


@dataclass
class Reply:
    """An answer whose citations are given beside its text."""

    text: str = ""
    citations: list[_Citation] = field(default_factory=list)
    documents: list[Any] = field(default_factory=list)  # those that the reply itself carries


def read_reply(value: Any) -> Reply:
    """Collect the text, citations and documents of a TREC answer or an Anthropic, Cohere or OpenAI reply."""
    reply = Reply()
    _add_part(reply, value, depth=0)
    return reply


def _add_part(reply: Reply, part: Any, depth: int) -> None:
    kind = get(part, "type")
    if depth > 8 or kind in ("thinking", "reasoning", "tool_use", "server_tool_use"):
        return
    if isinstance(part, str):
        reply.text += part
    elif isinstance(part, list | tuple):
        for one in part:
            # TREC lists sentences, where an API lists pieces of one text.
            reply.text += " " * bool(reply.text[-1:].strip() and not isinstance(one, str) and not get(one, "type"))
            _add_part(reply, one, depth + 1)
    elif kind == "file_search_call":
        for found in items(get(part, "results")):
            title, text = get(found, "filename", "file_name"), get(found, "text") or get(found, "content")
            reply.documents.append({"id": get(found, "file_id"), "title": title, "text": text})
    else:
        start = len(reply.text)
        choices = items(get(part, "choices"))
        inner = choices[0] if choices else get(part, "output", "message", "content", "text", "value")
        if inner is None and not depth:
            raise CitetraceError("the answer is neither a text nor a reply of a known shape")
        _add_part(reply, inner or "", depth + 1)
        reply.documents += items(get(get(part, "context"), "citations")) + items(get(part, "documents"))
        cited = get(part, "citations")
        for citation in list(cited) if isinstance(cited, dict) else items(cited):
            _add_citation(reply, citation, start)
        for annotation in items(get(part, "annotations")):
            _add_annotation(reply, annotation, start)


def _add_citation(reply: Reply, citation: Any, start: int) -> None:
    whole = (start, len(reply.text))
    if isinstance(citation, str | int):
        if "://" not in str(citation):  # Perplexity lists the addresses that its markers count through
            reply.citations.append(_Citation(*whole, citation))
    elif (index := get(citation, "document_index", "search_result_index")) is not None:
        reply.citations.append(_Citation(*whole, _whole_number(index)))
    elif get(citation, "start") is not None:
        span = [start + _whole_number(get(citation, bound)) for bound in ("start", "end")]
        for source in items(get(citation, "sources", "document_ids")):
            name = as_id(get(source, "id") or source)
            if document := get(source, "document", "tool_output"):
                reply.documents.append({"id": name, "data": document})
            reply.citations.append(_Citation(span[0], span[1], name))
    elif url := get(citation, "url"):
        reply.documents.append({"id": url, "title": get(citation, "title"), "text": get(citation, "cited_text")})
        reply.citations.append(_Citation(*whole, url))
    else:
        raise CitetraceError("a citation is of no known shape")


def _add_annotation(reply: Reply, annotation: Any, offset: int) -> None:
    inner = get(annotation, "url_citation", "file_citation") or annotation
    if (source := get(inner, "file_id", "url")) is None or get(annotation, "type") == "file_path":
        return
    reply.documents.append({"id": source, "title": get(inner, "filename", "title")})
    holder = annotation if get(annotation, "start_index", "index") is not None else inner
    start, end = (offset + _whole_number(get(holder, bound, "index")) for bound in ("start_index", "end_index"))
    reply.citations.append(_Citation(start, end, as_id(source), is_marker=bool(_LINK.fullmatch(reply.text[start:end]))))


def _whole_number(value: Any) -> int:
    if type(value) is not int and not (isinstance(value, float) and value.is_integer()):
        raise CitetraceError("a citation's position is not a whole number")
    return int(value)


def attributions(citations: list[_Citation], ids: list[str]) -> list[dict[str, Any]]:
    """Resolve citations to source ids. A position past the sources gets an id that no source has."""
    found = []
    for citation in citations:
        source = citation.source
        if isinstance(source, str) and source not in ids and (position := _COHERE_POSITION.fullmatch(source)):
            source = int(position[1])
        if isinstance(source, int):
            source = ids[source] if 0 <= source < len(ids) else f"index {source}"
        span = {"start": citation.start, "end": citation.end}
        found.append(span | {"source": source, "marker": span if citation.is_marker else None})
    return found
