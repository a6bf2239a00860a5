"""Find the documents in a request's messages and in the results of tools."""

from collections.abc import Iterator
from typing import Any

from citetrace.io.fields import get, get_text, items
from citetrace.io.frameworks import read_document
from citetrace.io.replies.reply import Carried, Reply

_DOCUMENTS = ("document", "text-plain", "file")  # LangChain sends the last two as documents
_DEEPEST = 6


def documents_in(block: Any, depth: int = 0) -> Iterator[Carried]:
    """Yield the documents and search results in messages or blocks, in the order in which citations count them."""
    if block is None or isinstance(block, str) or depth > _DEEPEST:
        return
    kind = get_text(block, "type")
    if isinstance(block, list | tuple):
        for one in block:
            yield from documents_in(one, depth + 1)
    elif kind in _DOCUMENTS:
        yield Carried(block, "document")
    elif kind == "search_result":
        yield Carried(block, "search_result")
    elif kind == "web_fetch_result":
        page = get(block, "content")
        yield Carried((read_document(page) if get(page, "type") else {}) | {"url": get(block, "url")}, "document")
    elif not kind and get(document := get(block, "document"), "source") is not None:  # Bedrock's blocks have no type
        yield Carried({"title": get(document, "name"), "source": get(document, "source")}, "document")
    elif not kind and get(result := get(block, "search_result"), "content") is not None:
        yield Carried(result, "search_result")
    else:
        yield from documents_in(get(get(block, "tool_result") or block, "content", "output"), depth + 1)


def listed_documents(listed: list[Any]) -> list[Carried]:
    """Tell the providers' blocks in a list of sources, and open the tool results among them."""
    found = []
    for one in listed:
        kind = get_text(one, "type") or ""
        if kind in _DOCUMENTS:
            found.append(Carried(one, "document"))
        else:
            is_block = kind.endswith("_result") or (not kind and get(one, "document", "search_result", "tool_result"))
            found += (list(documents_in(one)) if is_block else []) or [Carried(one)]
    return found


def add_tool_block(reply: Reply, block: Any) -> None:
    """Keep what a block that is no part of the answer has to offer as sources."""
    reply.carried += documents_in(block)
    for found in items(get(block, "results", "output")):  # LangChain moves OpenAI's results to `output`
        name = get(found, "file_id") or (get(found, "snippet") and get(found, "url"))
        if name:
            title = get(found, "filename", "file_name", "title")
            reply.carried.append(Carried(read_document(found) | {"id": name, "title": title}))
    reply.tool_output += _output_of(block)


def add_request(reply: Reply, messages: Any) -> None:
    """Put what the request's messages held before what the reply itself carries."""
    documents = list(documents_in(messages))
    reply.carried[:0], reply.has_request = documents, bool(documents)
    blocks = (block for message in items(messages) for block in [message, *items(get(message, "content"))])
    reply.tool_output[:0] = [text for block in blocks for text in _output_of(block)]


def _output_of(block: Any) -> list[str]:
    """Give the text that a tool returned, unless it failed."""
    kind = get_text(block, "type", "role") or ""
    if not kind.endswith(("tool", "tool_result", "_call", "_call_output")):
        return []
    output = get(block, "content", "output")
    texts = [output] if isinstance(output, str) else [get_text(one, "text") for one in items(output)]
    has_failed = get(block, "is_error", "error") or get(block, "status") == "error"
    return [text] if (text := "\n".join(filter(None, texts))) and not has_failed else []
