"""Find the question, the answer or the documents in what a span took or gave."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.cells import split_labelled
from citetrace.io.chat import question_of, text_of
from citetrace.io.fields import get, get_text, items
from citetrace.io.frameworks import read_document
from citetrace.io.replies.parts import is_reply, read_reply
from citetrace.io.shapes import LAST_RESORT, ROLES
from citetrace.io.spans.exports import Span

_ANSWER = (*ROLES["answer"], LAST_RESORT)
_AN_OBJECT = re.compile(r"<[^<>]* at 0x\w+>")  # a stream, of which only its name was logged


def question_in(value: Any) -> str:
    """Find a question in a text, a chat history, named fields or a call's arguments."""
    if isinstance(value, Mapping):
        arguments = [get(value, "kwargs"), *items(get(value, "args"))]
        inner = [get(value, *ROLES["question"], "query_str", "message", "messages"), *arguments]
        return next(filter(None, map(question_in, inner)), "")
    with suppress(CitetraceError):
        value = question_of(value)
    return value if isinstance(value, str) else ""


def answer_of(span: Span) -> str:
    """Give the text that a span wrote. A call of a tool has none."""
    text = _text_in(span.output) if span.reply is None else span.reply
    with suppress(ValueError, RecursionError):  # a structured reply
        if text.lstrip().startswith("{"):
            return get_text(json.loads(text), *_ANSWER) or ""
    return "" if text.isspace() or _AN_OBJECT.fullmatch(text) else text


def _text_in(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and (isinstance(value[0], list) or get(value[-1], "role")):
        return _text_in(value[-1])
    if (inner := get(value, *_ANSWER, "generations", "messages", "completion")) is not None:
        return _text_in(inner)
    with suppress(CitetraceError):
        if isinstance(value, list) or is_reply(value):
            return read_reply(value).text
    return ""


def cites_beside(span: Span) -> bool:
    """Tell whether a model's reply has citations that are not in its text, as Anthropic's and OpenAI's may."""
    with suppress(CitetraceError):
        return isinstance(span.output, dict | list) and bool(read_reply(span.output).citations)
    return False


def messages_of(span: Span) -> list[Any]:
    """List what a model was sent, as pairs of role and text."""
    sent = span.messages or get(span.input, "messages", "prompts", "prompt") or span.input
    pairs = []
    for one in [sent] if isinstance(sent, str) else items(sent):
        with suppress(CitetraceError):
            pairs.append((get(one, "role") or "user", text_of(one)))
    return pairs


def documents_of(span: Span) -> list[Any] | None:
    """List the documents that a span gave, or None if its output is no such list."""
    if span.documents is not None:
        return span.documents
    given = get(span.output, *ROLES["sources"], "results", "nodes", "chunks", "output")
    given = span.output if given is None else given
    with suppress(CitetraceError):
        if isinstance(given, str) and given.strip():
            split = split_labelled(given, "context")
            return [split] if isinstance(split, str) else list(split)
        # A search may pair each document with its score.
        listed = [one[0] if isinstance(one, list) and one else one for one in items(given)]
        if isinstance(given, list) and (not listed or any(map(text_of_document, listed))):
            return listed
    return None


def text_of_document(document: Any) -> str:
    """Give a document's text, or "" if it has none."""
    return get_text(read_document(document), "text") or ""
