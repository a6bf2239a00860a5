"""Sources as frameworks and data sets hold them."""

import re
from collections.abc import Mapping
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.formats.access import as_id, get, items

TEXT_FIELDS = ("text", "page_content", "content", "contents", "passage", "segment", "snippet", "body")
ID_FIELDS = ("id", "docid", "doc_id", "_id", "document_id", "file_id", "id_")

Document = dict[str, Any]

_RENUMBERED = re.compile(r"Source (\d+):\s*")
_LABELLED = re.compile(r"(?:^|\n)[ \t]*\[?(?:passage|source|document)[ :\[]*(\d+)(?:\]:?|:)[ \t]*", re.IGNORECASE)


def read_documents(value: Any, answer: str, first_id: int, *, by_position: bool = False) -> Any:
    """As native sources. What is not understood is passed on as it is, for validation to name.

    A framework's ids are keys into its store, which the model has seldom seen: they count only if the answer has one.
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
    keys = [key for _, key in read]
    if keys and None not in keys and any(len(as_id(key)) > 2 and as_id(key) in answer for key in keys):
        return [document | {"id": key} for document, key in read]
    if by_position or all(document.get("id") is None for document in documents):
        return [document | {"id": str(number)} for number, document in enumerate(documents, start=first_id)]
    return [{name: field for name, field in document.items() if field is not None} for document in documents]


def split_labelled(text: str) -> list[Document] | str:
    """Passages that were joined into one text under labels such as "passage 1:"."""
    _, *parts = _LABELLED.split(text)
    if not parts or len(set(parts[::2])) < len(parts[::2]):
        return text
    return [{"id": number, "text": body.strip()} for number, body in zip(parts[::2], parts[1::2], strict=True)]


def _document(one: Any) -> tuple[Document, Any]:
    """A source, and its key in a framework's store."""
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
        if number is None and as_id(key).isdecimal() and get(one, "page_content") is not None:
            number = key
        return {"id": number, "title": _title(one), "text": text}, key
    return {"id": get(one, "id"), "title": _title(one), "text": text}, get(one, *ID_FIELDS[1:])


def _text(one: Any) -> Any:
    inner = get(one, "data", "document", "source")  # Cohere's and Anthropic's wrappers
    text = get(one, *TEXT_FIELDS)
    if text is None:
        text = get(one, "data") if isinstance(get(one, "data"), str) else get(inner, *TEXT_FIELDS)
    if text is None and get(inner, "type") == "text":
        text = get(inner, "data")
    if isinstance(text, list | tuple):
        return "\n".join(
            str(get(block, "text") or "") if not isinstance(block, str) else block for block in items(text)
        )
    return text


def _title(one: Any) -> Any:
    holders = (one, get(one, "metadata", "meta", "data", "document"))
    return next((title for holder in holders if isinstance(title := get(holder, "title", "filename"), str)), None)
