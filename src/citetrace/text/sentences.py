"""Sentence boundaries."""

import re

import sentencex

from citetrace.records import Span

# The splitter's time grows faster than its text, so long text goes to it in pieces that end where sentences do.
_PIECE = re.compile(
    r"(?s).{1,4000}\Z|.{1000,4000}\n\n|.{1000,4000}(?:[a-z]{4}[.!?]\s+(?=[A-Z])|[。！？])|.{1,4000}\s|.{1,4000}"
)
# Scraped pages and JSON have "sentences" of any length.
_SHORT = re.compile(r"(?s)\s*(.{1,400}\Z|.{150,400}[.,;}\]\n](?=\s|[A-Z])|.{150,400}(?=\s)|.{1,400})")
_INNER_STOP = re.compile(r"[^\w ,'’()%$:;/-]")


def find_sentences(text: str, *, wrapped: bool = True) -> list[Span]:
    """Documents are often `wrapped`, with line breaks inside sentences; in a prompt a line break ends one."""
    bounds, offset = [], 0
    for piece in [text] if wrapped else text.splitlines(keepends=True):
        bounds += sentence_bounds(piece, offset)
        offset += len(piece)
    return [Span(start=start, end=end) for start, end in bounds]


def short_sentences(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Find the sentences of text[start:end], and cut those of over 400 characters into pieces."""
    sentences = sentence_bounds(text[start:end], start)
    return [piece.span(1) for sentence in sentences for piece in _SHORT.finditer(text, *sentence)]


def sentence_bounds(text: str, offset: int = 0) -> list[tuple[int, int]]:
    """Without the space around them. A stretch with no letter or digit is not a sentence."""
    bounds = []
    for piece in _PIECE.finditer(text):
        for start, end in _split(piece[0]):
            sentence = piece[0][start:end]
            if any(map(str.isalnum, sentence)):
                first = offset + piece.start() + end - len(sentence.lstrip())
                bounds.append((first, first + len(sentence.strip())))
    return bounds


def _split(text: str) -> list[tuple[int, int]]:
    if not _INNER_STOP.search(text, 0, len(text) - 1) or not any(map(str.isalnum, text)):
        return [(0, len(text))]
    return [(found["start_index"], found["end_index"]) for found in sentencex.get_sentence_boundaries("en", text)]
