"""Choose an answer's sources: what the retriever found, as the model's prompt showed it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from citetrace.io.chat import read_messages
from citetrace.io.fields import present
from citetrace.io.frameworks import read_document
from citetrace.io.spans.contents import documents_of, text_of_document
from citetrace.io.spans.exports import Span

# A prompt may reformat or shorten a document, so it is known by its first letters.
_OPENING = 60
_NOT_LETTERS = re.compile(r"[\W_]+")
_ORIGIN = ("title", "file", "url", "author", "year", "page")


def sources_of(retrievals: Sequence[Span], messages: Sequence[Any]) -> dict[str, Any]:
    """Give a record's `sources`, and as its `candidates` what was found and not shown to the model."""
    found = _distinct(retrievals)
    chosen = _distinct([one for one in retrievals if one.kind == "RERANKER"]) or found
    _, passages = read_messages(messages)
    if not found:
        searched = any(documents_of(one) is not None or one.output is None for one in retrievals)
        return {"sources": passages} if passages or searched else {}
    prompt = _letters("".join(text for role, text in messages if role != "assistant"))
    places = {key: prompt.find(_opening(key)) for key in found if _opening(key)}
    shown = [key for key, place in places.items() if place >= 0]
    held = [_letters(str(one.get("text"))) for one in passages]
    # Numbered lines are the prompt's own numbering only if each document that it shows begins under one.
    if shown and all(any(_opening(key) in text for text in held) for key in shown):
        sources = [_with_origin(one, text, found, shown) for one, text in zip(passages, held, strict=True)]
    else:
        shown = sorted(chosen, key=places.__getitem__) if set(chosen) <= set(shown) else list(chosen)
        sources = [found[key] for key in shown]
    return present({"sources": sources, "candidates": [found[key] for key in found if key not in shown] or None})


def _distinct(retrievals: Sequence[Span]) -> dict[tuple[str, int], Any]:
    """Key documents by their text. What a later search finds again is left out, but not twins in one search."""
    found: dict[tuple[str, int], Any] = {}
    for span in retrievals:
        seen: Counter[str] = Counter()
        for document in documents_of(span) or ():
            text = text_of_document(document)
            seen[text] += 1
            found.setdefault((text, seen[text]), document)
    return found


def _with_origin(
    passage: dict[str, Any], letters: str, found: dict[tuple[str, int], Any], shown: list[tuple[str, int]]
) -> dict[str, Any]:
    """Give a prompt's passage the title, file and page of its document. Chunks that open alike must fit whole."""
    fitting = [key for key in shown if _opening(key) in letters]
    fitting = [key for key in fitting if len(fitting) == 1 or _letters(key[0]) in letters]
    document = read_document(found[fitting[0]]) if len(fitting) == 1 else {}
    return {name: document[name] for name in _ORIGIN if name in document} | {k: v for k, v in passage.items() if v}


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


def _opening(key: tuple[str, int]) -> str:
    return _letters(key[0][: 5 * _OPENING])[:_OPENING]
