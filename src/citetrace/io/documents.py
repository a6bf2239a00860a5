"""Sources as frameworks and data sets hold them."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from citetrace.errors import CitetraceError

TEXT_FIELDS = ("text", "page_content", "content", "contents", "passage", "segment", "snippet", "body")
ID_FIELDS = ("id", "docid", "doc_id", "_id", "document_id", "file_id", "id_")

Document = dict[str, Any]

_MARKED = re.compile(r'(?:[\[【](?:(?:source|id): ?)?|<co>|"document_id": ?")([^\[\]【】†<"\n]{1,500})', re.IGNORECASE)
_RENUMBERED = re.compile(r"Source (\d+):\s*")
_LABELLED = re.compile(r"(?:^|\n)[ \t]*\[?(?:passage|source|document)[ :\[]*(\d+)(?:\]:?|:)[ \t]*", re.IGNORECASE)


def get(holder: Any, *names: str) -> Any:
    """The first of these that is there and not None."""
    if isinstance(holder, str | list | tuple) or holder is None:
        return None
    for name in names:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if value is not None and not callable(value):
            return value
    return None


def items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def as_id(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_documents(value: Any, answer: str, first_id: int, *, by_position: bool = False) -> Any:
    """As native sources. What is not understood is passed on as it is, for validation to name.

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
    files = [
        str(_file_name(one) or document.get("title") or "") for one, document in zip(value, documents, strict=True)
    ]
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
    return [{name: field for name, field in document.items() if field is not None} for document in documents]


def split_labelled(text: str) -> list[Document] | str:
    """Passages that were joined into one text under labels such as "passage 1:"."""
    before, *parts = _LABELLED.split(text)
    if before.strip() or not parts or parts[::2] != [str(n) for n in range(1, len(parts) // 2 + 1)]:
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
        return "\n".join(
            str(get(block, "text") or "") if not isinstance(block, str) else block for block in items(text)
        )
    return text


def _file_name(one: Any) -> Any:
    return get(get(get(one, "node") or one, "metadata", "meta"), "source", "file_name", "file_path")


def _title(one: Any) -> Any:
    holders = (one, get(one, "metadata", "meta", "data", "document"))
    return next((title for holder in holders if isinstance(title := get(holder, "title", "filename"), str)), None)
