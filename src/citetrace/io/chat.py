"""Read chat messages of any framework: their text, the question that they end with, and the sources that they hold."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get, items
from citetrace.io.frameworks import TEXT_FIELDS, merged, read_documents
from citetrace.io.origins import origin_of

_WORD = r"(?:source|passage|document|doc|context|chunk|reference|search result|result)"
_TAGGED = re.compile(r"<(document|doc|source|passage|chunk|search_result|result)(\s[^<>]{0,2000})?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w-]{1,40})=(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_INNER_TITLE = re.compile(r"<(title|source)>([^<]*)</\1>", re.IGNORECASE)
_INNER_TAG = re.compile(r"</?(?:document_content|contents?|text|body)>", re.IGNORECASE)
_NUMBERED = re.compile(
    rf"^(?:{_WORD}s?: ?|[-#* \t]{{0,8}})(?:(?:{_WORD} ?)?\[(?:{_WORD}:? ?)?(\d{{1,9}})\]:?"
    rf"|{_WORD}[ #]{{0,2}}(\d{{1,9}})(?:\**[:.]|(?= \()|\**[ \t\r]*$))\**",
    re.IGNORECASE | re.MULTILINE,
)
# "1." opens instructions as often as passages, so it counts only under a label.
_LABEL = re.compile(rf"^[#* ]{{0,8}}(?:\w+ )?{_WORD}s?[:* \r]*\n+(?=1[.)] )", re.IGNORECASE | re.MULTILINE)
_LISTED = re.compile(r"^(\d{1,9})[.)] ", re.MULTILINE)
_ASKING = re.compile(r"^[#* ]{0,8}(?:user(?:'s)? )?(?:question|query|q)\**:\**", re.IGNORECASE | re.MULTILINE)
_AFTER_PASSAGES = re.compile(rf"{_ASKING.pattern}|^(?:answer|instructions?):|^</\w+>", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile(r"\A\s*</\w+>")
_LAST_QUESTION = re.compile(r"\n[^\n]*[?？]\s*\Z")


def text_of(message: Any) -> str:
    """Give the text of a string, a message, a chunk of a stream or a list of content parts. None has none."""
    if message is None or isinstance(message, str):
        return message or ""
    if isinstance(message, list | tuple):
        return "".join(text_of(part) for part in message if get(part, "type") in (None, "text", "input_text"))
    if isinstance(choices := get(message, "choices"), list):
        return text_of(get(choices[0], "delta", "message")) if choices else ""
    inner = get(message, "delta", "content", "text")
    if inner is None and not isinstance(message, dict) and not hasattr(message, "content"):
        raise CitetraceError(f"expected text or a chat message, not {type(message).__name__}")
    return text_of(inner)


def question_of(history: Any) -> Any:
    """Take the user's last message from a chat history. Earlier turns are no evidence, so they are left out."""
    if not isinstance(history, list | tuple):
        return history
    asked = [text for role, text in map(_role_and_text, history) if role in ("user", "human", "user_input")]
    if history and not asked:
        raise CitetraceError("a chat history needs a message from the user")
    return asked[-1] if asked else ""


def read_messages(messages: Sequence[Any]) -> tuple[str, list[dict[str, Any]]]:
    """Find the question and the sources of a chat request. A later source replaces an earlier one with its id."""
    question, sources, count = "", {}, 0
    for role, text in map(_role_and_text, messages):
        if role == "assistant":
            continue
        found, rest = _tool_result(text) if role in ("tool", "function") else _passages(text)
        if role == "user":
            question, count = _ASKING.split(rest)[-1].partition("\nAnswer:")[0].strip() if found else text, 0
        for source in found:
            count += 1
            name = str(count if source.get("id") is None else source["id"])
            sources[name] = source | {"id": name}
    return question, list(sources.values())


def _role_and_text(message: Any) -> tuple[Any, str]:
    if isinstance(message, list | tuple) and len(message) == 2:
        return message[0], text_of(message[1])
    if (role := get(message, "role", "type")) is None:
        raise CitetraceError("each message of a chat history needs a role")
    return getattr(role, "value", role), text_of(message)


def _tool_result(text: str) -> tuple[list[dict[str, Any]], str]:
    """Read a JSON list of documents, or passages; any other result is one source."""
    with suppress(ValueError, RecursionError):
        if not (data := json.loads(text)) and isinstance(data, list | dict):  # a search that found nothing
            return [], ""
        for listed in map(items, data.values() if isinstance(data, dict) else [data]):
            if listed and all(isinstance(get(one, *TEXT_FIELDS), str) or one is data for one in listed):
                documents = zip(listed, read_documents(listed, "", 1), strict=True)
                return [source | {"id": get(one, "id")} for one, source in documents], ""
        if items(data) and all(isinstance(one, str) for one in data):
            return [{"text": one} for one in data], ""
    return _passages(text)[0] or [{"text": text}] * bool(text.strip()), ""


def _passages(text: str) -> tuple[list[dict[str, Any]], str]:
    """Split a message into its passages, and the text after them."""
    if tagged := list(_tagged(text)):
        sources = [source for source, _ in tagged]
        if all(source["id"] for source in sources):  # Open WebUI gives each chunk of a file the file's id
            sources = merged(sources)
        return sources, _CLOSING.sub("", text[tagged[-1][1] :])
    heads = list(_NUMBERED.finditer(text))
    if not heads and (label := _LABEL.search(text)):
        heads = list(_LISTED.finditer(text, label.end()))
    if not heads:
        return [], text
    rest = _AFTER_PASSAGES.search(text, heads[-1].end()) or _LAST_QUESTION.search(text, heads[-1].end() + 1)
    ends = [*(head.start() for head in heads[1:]), rest.start() if rest else len(text)]
    passages = [
        {"id": head[head.lastindex or 0], "text": text[head.end() : end].strip()}
        for head, end in zip(heads, ends, strict=True)
    ]
    return passages, _CLOSING.sub("", text[ends[-1] :])


def _tagged(text: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each tagged document, and where it ends."""
    at, unclosed = 0, set()
    while opening := _TAGGED.search(text, at):
        at, closing = opening.end(), f"</{opening[1]}>"
        if closing in unclosed or (end := text.find(closing, at)) < 0:
            unclosed.add(closing)
            continue
        named = {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(opening[2] or "")}
        inner = _INNER_TITLE.search(text, at, end)
        title = get(named, "title", "name", "source") or (inner[2] if inner else "")
        body = _INNER_TAG.sub("", _INNER_TITLE.sub("", text[at:end])).strip()
        at = end + len(closing)
        yield {"id": get(named, "id", "index", "number"), "title": title, "text": body} | origin_of(named), at
