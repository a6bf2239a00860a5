"""Convert other tools' retrieved documents, as dicts or as objects, to sources."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get, get_text, items, plain_name, present
from citetrace.io.origins import origin_of
from citetrace.io.records import as_id

TEXT_FIELDS = ("text", "page_content", "content", "contents", "passage", "segment", "snippet", "body")
ID_FIELDS = ("id", "docid", "doc_id", "_id", "document_id", "file_id", "id_")

_OF_FILES = ("page_starts", "page_labels", "unreadable")
_NOT_FLAT = ("data", "document", "page_content", "node", "meta", "kwargs", "init_parameters", "file", *_OF_FILES)
_OF_PAGES = ("page", "page_starts", "page_labels")
_SPARE_PAGES = 300
_NOT_SHOWN = ("id", "title", "url", "_excludes")
_MARKED = re.compile(r'(?:[\[【](?:(?:source|id): ?)?|<co>|"document_id": ?")([^\[\]【】†<"\n]{1,500})', re.IGNORECASE)
_NUMBER_AFTER_A_WORD = re.compile(r"(?:\b(?:source|passage|document|doc|context)s?|\[\^)[ :#]{0,3}(\d+)", re.IGNORECASE)
_WORD = re.compile(r"\w+(?:[./-]\w+)*")
_DIGITS = re.compile(r"\d+")
_RENUMBERED = re.compile(r"Source (\d+):\s*")
_DEEPEVAL = re.compile(r"deepeval_source=(.*?),deepeval_context=", re.DOTALL)


def read_documents(value: Any, answer: str, first_id: int, *, by_position: bool = False) -> Any:
    """Convert documents to sources. What is not understood is passed on, for validation to name.

    A framework's ids are keys into its store, which the model has seldom seen: they count only if the answer cites one.
    """
    if callable(getattr(value, "tolist", None)):
        value = value.tolist()
    if isinstance(value, Mapping):
        value = [value] if _is_one_document(value) else [read_document(one) | {"id": key} for key, one in value.items()]
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple):
        return value
    read = [_document(one) for one in value]
    documents = [present(document) for document, _ in read]
    explicit = any("id" in document for document in documents)
    if explicit and not by_position:
        return documents
    named = _named_in(answer)
    numbers = {name for name in named if name.isdecimal()}
    files = [str(_file_name(one) or source.get("title") or "") for one, source in zip(value, documents, strict=True)]
    paths = [PurePath(name) for name in files] if all(files) and named else []
    aliases = [files, [path.name for path in paths], [path.stem for path in paths]] if paths else []
    for keys in [["" if key is None else as_id(key) for _, key in read], *aliases]:
        used = named.intersection(keys)
        by_number = numbers and numbers <= used and not by_position
        if all(keys) and len(set(keys)) == len(keys) and (used - numbers or by_number):
            return [document | {"id": key} for document, key in zip(documents, keys, strict=True)]
    return [document | {"id": str(number)} for number, document in enumerate(documents, start=first_id)]


def read_document(one: Any) -> dict[str, Any]:
    """Convert one document. It has an id only if it states one."""
    return present(_document(one)[0])


def with_keys(sources: list[dict[str, Any]], keys: list[Any], answer: str) -> list[dict[str, Any]]:
    """Name sources by the keys that are listed beside them, unless more of their numbers are cited than their keys."""
    marked = _named_in(answer) | set(_NUMBER_AFTER_A_WORD.findall(answer))
    # For markers of any other style, every word and number of the answer breaks a tie.
    written = {*_WORD.findall(answer), *_DIGITS.findall(unicodedata.normalize("NFKC", answer))}

    def cited(names: Iterable[Any]) -> list[int]:
        ids = set(map(as_id, names))
        return [len(ids & marked), len(ids & written)]

    if cited(source.get("id") for source in sources) > cited(keys):
        return sources
    return merged([source | {"id": key} for source, key in zip(sources, keys, strict=True)])


def merged(sources: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Merge sources with the same id: a reply repeats a source for each citation or chunk of it."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for source in sources:
        groups.setdefault(as_id(source.get("id")), []).append(source)
    return [group[0] if len(group) == 1 else joined(group) for group in groups.values()]


def joined(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    """Make one source of its chunks. If each knows its page, they are put in that order and keep it."""
    source = {name: one for chunk in reversed(chunks) for name, one in present(chunk).items() if name not in _OF_PAGES}
    pages = {text: chunk.get("page") for chunk in chunks if (text := get_text(chunk, "text"))}
    known = [page for page in pages.values() if type(page) is int]
    paged = len(known) == len(pages) > 0
    texts = sorted(pages, key=lambda text: pages[text] or 0) if paged else list(pages)
    source["text"] = "\n\n".join(texts)
    if paged and len(set(known)) == 1:
        source["page"] = known[0]
    elif paged and max(known) <= _SPARE_PAGES + len(source["text"]):  # so that a number alone cannot fill memory
        source["page_starts"], at = [], 0
        for text in texts:  # a page of which nothing is known is empty
            source["page_starts"] += [at] * ((pages[text] or 0) - len(source["page_starts"]))
            at += len(text) + 2
    return source


def with_every_key(one: Any) -> Any:
    """Wrap a flat document as Cohere's newer API does, so that all its keys are read, as the model reads them."""
    is_flat = isinstance(one, Mapping) and get(one, *_NOT_FLAT) is None
    return {"id": get(one, "id"), "data": one} if is_flat else one


def _named_in(answer: str) -> set[str]:
    return {item.strip() for inside in _MARKED.findall(answer) for item in [inside, *inside.split(",")]}


def _is_one_document(value: Mapping[Any, Any]) -> bool:
    """Tell a document from texts by id, where an id may be a word such as "Body"."""
    if any(value.get(name) for name in (*TEXT_FIELDS, *ID_FIELDS)):
        return True
    return bool(get(value, *TEXT_FIELDS)) and (len(value) == 1 or get(value, "title", *ID_FIELDS) is not None)


def _document(one: Any) -> tuple[dict[str, Any], Any]:
    """Return a source, and its key in a framework's store."""
    if isinstance(one, str) and (named := _DEEPEVAL.match(one)):
        one = {"source": named[1], "text": one[named.end() :]}
    if isinstance(one, str) or one is None:
        return {"text": one}, None
    if isinstance(one, int | float | list | tuple | PurePath):
        raise CitetraceError(f"a source must be a text or an object, not {type(one).__name__}")
    one = get(one, "kwargs", "init_parameters") or one  # as LangChain and Haystack serialise
    if (node := get(one, "node")) is not None:
        text = get(node, "text") or get(get(node, "text_resource"), "text") or ""
        number = _RENUMBERED.match(text) if isinstance(text, str) else None
        fields = {"id": number[1], "text": text[number.end() :]} if number else {"text": text}
        return fields | {"title": _title(node)} | origin_of(None, get(node, "metadata")), get(node, "id_")
    if get(get(one, "document"), "data") is not None:  # Cohere's tool result
        one = get(one, "document")
    about, is_langchain = get(one, "metadata", "meta"), get(one, "page_content") is not None
    described = about or get(one, "doc_metadata", "document_metadata", "attributes", "data", "document", "source")
    source = {"title": _title(one), "text": _text(one)} | origin_of(one, described, first_page=0 if is_langchain else 1)
    if is_langchain or get(one, "meta", "source_index") is not None:
        number = get(about, "source_index") or get(one, "source_index")
        return {"id": number} | source, get(about, "id") or get(one, "id")
    if get(one, *_OF_FILES) is not None:
        source |= {name: get(one, name) for name in _OF_FILES}
    return {"id": get(one, "id")} | source, get(one, *ID_FIELDS)


def _text(one: Any) -> Any:
    text = get(one, *TEXT_FIELDS)
    if text is None:
        inner = get(one, "data", "document", "source")  # Cohere's and Anthropic's wrappers
        if isinstance(data := get(one, "data"), str | Mapping):
            return data if isinstance(data, str) else _every_key(data)
        if isinstance(inner, str):  # DeepEval's, where `source` is only a name
            return get_text(one, "context")
        text = get(inner, "data") if get(inner, "type") == "text" and get(inner, "data") else get(inner, *TEXT_FIELDS)
    if isinstance(text, list | tuple):
        return "\n".join(block if isinstance(block, str) else str(get(block, "text") or "") for block in text)
    return _bedrock_text(text) if isinstance(text, Mapping) else text


def _every_key(data: Mapping[Any, Any]) -> str:
    """Write out a Cohere document: its main text, then a line for each other key that the model is shown."""
    hidden = {*_NOT_SHOWN, *map(plain_name, items(data.get("_excludes")))}
    shown = {key: one for key, one in data.items() if one is not None and plain_name(key) not in hidden}
    main = get_text(shown, *TEXT_FIELDS)
    lines = [f"{key}: {_written(value)}" for key, value in shown.items() if value is not main]
    return "\n".join([main, *lines] if main else lines) or get_text(data, "title") or ""


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def _bedrock_text(content: Mapping[Any, Any]) -> Any:
    """Read a knowledge base's text, row or transcript. An image has none; anything else is left to validation."""
    if row := items(get(content, "row")):
        return "\n".join(f"{get(cell, 'column_name')}: {get(cell, 'column_value') or ''}" for cell in row)
    if media := get(content, "audio", "video", "byte_content"):
        return get(content, "text") or get(media, "transcription", "summary")
    return content if (text := get(content, "text")) is None else text


def _file_name(one: Any) -> Any:
    return get(get(get(one, "node") or one, "metadata", "meta"), "source", "file_name", "file_path")


def _title(one: Any) -> Any:
    holders = (one, get(one, "metadata", "meta", "data", "document"))
    return next((title for holder in holders if isinstance(title := get(holder, "title", "filename"), str)), None)
