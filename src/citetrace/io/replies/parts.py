"""Walk through a reply's messages and blocks, and keep as the answer only what the model wrote to its reader."""

import re
from collections.abc import Mapping
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get, get_text, items
from citetrace.io.frameworks import with_every_key
from citetrace.io.replies.citations import add_citations
from citetrace.io.replies.products import listed_beside, without_envelope
from citetrace.io.replies.reply import Block, Carried, Reply
from citetrace.io.replies.tools import add_tool_block, listed_documents

# A reply that is itself the record has one of these.
REPLY_FIELDS = ("choices", "candidates", "message", "content", "text", "steps", "output_text")

# Where a part keeps its text, or further parts. The first that it has wins.
_INNER = ("output", "message", "content", "parts", "citations_content", "text", "value", "output_text", "kwargs")
# Named by family, since providers keep adding tools. A block of any other type is checked if it has text.
_NOT_ANSWER = re.compile(
    r"(?:^|_)(?:tools?|call|mcp|function|execution|program|search|fetch|thinking|thought|reasoning|compaction|reminder)"
    r"(?:_|$)|^(?:document|text-plain|file|user_input|human|system)$"
)
_NOT_THE_MODEL = ("user", "system", "developer", "tool", "function")
_DEEPEST = 14


def is_reply(record: Any) -> bool:
    """Tell whether a record with no field for its answer is itself a reply."""
    has_text = get(record, "choices", "message", "content", "text", "output_text") is not None
    return has_text or _first_choice(record) is not None or _steps(record) is not None


def read_reply(value: Any, beside: Mapping[str, Any] | None = None) -> Reply:
    """Collect a reply's text, citations and documents. `beside` holds citations that a record keeps next to it."""
    reader = _Reader()
    block = reader.read(value, depth=0)
    if beside:
        add_citations(reader.reply, block, beside)
    reader.reply.text = block.text
    return reader.reply


class _Reader:
    def __init__(self) -> None:
        self.reply = Reply()
        self._length, self._last = 0, ""  # of the text so far
        self._gap = ""  # to put before the next text, if it would otherwise run on
        self._counts_bytes = False

    def read(self, part: Any, depth: int) -> Block:
        """Read a part, whose text follows all that was read before."""
        if depth > _DEEPEST:
            raise CitetraceError("the reply is nested too deeply")
        if isinstance(part, str):
            return self._text(part)
        if isinstance(part, list | tuple):
            return self._list(part, depth, may_be_sentences=True)
        if depth and _is_aside(part):
            add_tool_block(self.reply, part)
            self._gap = "\n\n"
            return self._text("")
        return self._holder(without_envelope(part), depth)

    def _text(self, text: str) -> Block:
        if text:
            self._length += len(self._gap) * bool(self._last.strip() and text[0].strip())
            self._gap, self._last = "", text[-1]
        self._length += len(text)
        return Block(text, self._length - len(text), counts_bytes=self._counts_bytes)

    def _list(self, parts: Any, depth: int, *, may_be_sentences: bool) -> Block:
        # TREC lists sentences, where an API lists pieces of one text.
        spaced = may_be_sentences and not any(get(one, "citations_content") for one in parts)
        blocks = []
        for one in parts:
            if (kind := get(one, "type")) in ("message", "model_output"):
                self._gap = "\n\n"
            elif spaced and not kind and not isinstance(one, str):
                self._gap = self._gap or " "
            blocks.append(self.read(one, depth + 1))
        written = [block for block in blocks if block.text]
        pieces, end = [], written[0].start if written else self._length
        for block in written:
            pieces += [("", " ", "\n\n")[block.start - end], block.text]
            end = block.whole[1]
        text = "".join(pieces)
        return Block(text, end - len(text), tuple(blocks), self._counts_bytes)

    def _holder(self, part: Any, depth: int) -> Block:
        inner = _first_choice(part)
        if inner is None and (inner := _steps(part)) is not None:
            self._counts_bytes = True
        if inner is None and (inner := get(part, *_INNER)) is None and listed_beside(part, "") is not None:
            inner = get(part, "answer")
        if inner is None and not depth:
            raise CitetraceError("the answer is neither a text nor a reply of a known shape")
        if isinstance(inner, list) and inner is get(part, "parts"):
            block = self._list(inner, depth + 1, may_be_sentences=False)
        else:
            block = self.read(inner, depth + 1) if inner else self._text("")
        add_citations(self.reply, block, part)
        self.reply.shows_every_key |= get(part, "generation_id") is not None  # Cohere's, even if it cites nothing
        self.reply.carried += map(Carried, items(get(get(part, "context"), "citations")))  # Azure On Your Data
        for one in listed_documents(items(get(part, "documents"))):
            document = with_every_key(one.document) if self.reply.shows_every_key else one.document
            self.reply.carried.append(Carried(document, one.among or "document"))
        if (listed := listed_beside(part, block.text)) is not None:
            self.reply.listed = listed
        return block


def _first_choice(part: Any) -> Any:
    if choices := items(get(part, "choices")):
        return choices[0]
    first = next(iter(items(get(part, "candidates"))), None)  # a log may keep its retriever's under this name
    is_gemini = get(get(first, "content"), "parts", "role") is not None or get(first, "finish_reason") is not None
    return first if is_gemini else None


def _steps(part: Any) -> list[Any] | None:
    """Find the steps of one of Gemini's interactions."""
    steps = items(get(part, "steps"))
    return steps if any(get(step, "type") == "model_output" for step in steps) else None


def _is_aside(part: Any) -> bool:
    """Tell thoughts, tools' calls and output, and other speakers' turns."""
    if _NOT_ANSWER.search(get_text(part, "type") or "") or get(part, "thought") is True:
        return True
    return get(part, "role") in _NOT_THE_MODEL or get(part, "tool_result", "tool_use") is not None
