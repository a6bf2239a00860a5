"""Split text into sentences, and a source into statements that can be read out of context."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, zip_longest

import sentencex

from citetrace.io.records import Span
from citetrace.text.markup import BULLET, TABLE_RULE, Excerpt, column_names, heading_of, row_in_words, without_markup

# The splitter's time grows faster than its text, so long text goes to it in pieces that end where sentences do.
_PIECE = re.compile(
    r"(?s).{1,4000}\Z|.{1000,4000}\n\n|.{1000,4000}(?:[a-z]{4}[.!?]\s+(?=[A-Z])|[。！？])|.{1,4000}\s|.{1,4000}"
)
# Scraped pages and JSON have "sentences" of any length.
_SHORT = re.compile(r"(?s)\s*(.{1,400}\Z|.{150,400}[.,;}\]\n](?=\s|[A-Z])|.{150,400}(?=\s)|.{1,400})")
_INNER_STOP = re.compile(r"[^\w ,'’()%$:;/-]")

LINE = re.compile(r"[^\n\r]+")
_STOPS = tuple(".!?:;。！？：；")
# A line this long that stops in mid-sentence was probably wrapped.
_WRAPPED_LINE = 55
_LONGEST_HEADING = 200
_ALONE = re.compile(r"(?:\A|(?<=\n\n))[^\W\d_a-z][\w'’&-]*(?: [\w'’&-]+){0,5}(?=\n\n)")
_LOWEST_LEVEL = 9
_KEY_AND_VALUE = re.compile(r"[^.:\n]{1,30}: ")
_JSON_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?|[{}\[\]]|[\w.+-]+')
_INNER_CAPITAL = re.compile(r"(?<=[a-z]{3})(?=[A-Z])|_")
_JSON_WORDS = {"true": "yes", "false": "no", "null": "unknown"}
_SHORT_VALUE = 60
_FIELDS_TOGETHER = 200


def find_sentences(text: str, *, wrapped: bool = True) -> list[Span]:
    """Find the sentences' spans. A line break ends one unless the text is `wrapped`, as documents often are."""
    pieces = [text] if wrapped else text.splitlines(keepends=True)
    offsets = accumulate(map(len, pieces), initial=0)
    return [Span(start=start, end=end) for bounds in map(sentence_bounds, pieces, offsets) for start, end in bounds]


def short_sentences(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Find the sentences of text[start:end], and cut those of over 400 characters into pieces."""
    sentences = sentence_bounds(text[start:end], start)
    return [piece.span(1) for sentence in sentences for piece in _SHORT.finditer(text, *sentence)]


def sentence_bounds(text: str, offset: int = 0) -> list[tuple[int, int]]:
    """Find the sentences' bounds, without surrounding space. Text with no letter or digit is not a sentence."""
    bounds = []
    for piece in _PIECE.finditer(text):
        for start, end in _split(piece[0]):
            sentence = piece[0][start:end]
            if has_words(sentence):
                first = offset + piece.start() + end - len(sentence.lstrip())
                bounds.append((first, first + len(sentence.strip())))
    return bounds


def _split(text: str) -> list[tuple[int, int]]:
    if not _INNER_STOP.search(text, 0, len(text) - 1) or not has_words(text):
        return [(0, len(text))]
    return [(found["start_index"], found["end_index"]) for found in sentencex.get_sentence_boundaries("en", text)]


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence, heading, table row or group of JSON fields in a source."""

    start: int
    end: int
    text: str  # as it is read: without markup, and a row with its columns' names
    under: tuple[int, ...] = ()  # the statements that it stands under: its headings, and its list's lead-ins


def outline(text: str, title: str | None = None) -> list[Statement]:
    """List a source's statements in order. Each ends in punctuation, because a tokenizer drops line breaks.

    A `title` marks a file's text, which must read alike in any format. There a short line that stands alone is a
    heading, and the title heads nothing.
    """
    return list(_fields(text) if _is_json(text) else _statements(text, title))


def _statements(text: str, title: str | None) -> Iterator[Statement]:
    count = 0
    headings: dict[int, int] = {}  # statements, by level
    leads: dict[int, int] = {}  # statements, by indentation; -1 for a paragraph
    for start, end, columns in _blocks(text):
        heading = heading_of(text[start:end]) if columns is None and end - start < _LONGEST_HEADING else None
        if title is not None and not heading and (alone := _ALONE.match(text, start)) and alone.end() == end:
            heading = _LOWEST_LEVEL, alone[0]
        bullet = BULLET.match(text, start, end)
        depth = 0 if columns is not None else len(bullet[1]) if bullet else -1
        leads = {level: lead for level, lead in leads.items() if level < depth}
        if columns is not None:
            row = Excerpt.added(text[start:end].strip().removeprefix("|"))
            pieces = [(start, end, row_in_words(row, columns).text)]
        elif heading:
            headings = {level: above for level, above in headings.items() if level < heading[0]}
            pieces = [(start, end, f"{heading[1]}:")]
        else:
            sentences = short_sentences(text, bullet.end() if bullet else start, end)
            pieces = [(first, last, without_markup(text[first:last])) for first, last in sentences]
        under = (*headings.values(), *leads.values())
        for first, last, words in pieces:
            if has_words(words):
                yield Statement(first, last, _stopped(words) if last == pieces[-1][1] else words, under)
                if heading:
                    headings |= {} if heading[1] == title else {heading[0]: count}
                elif words.endswith((":", "：")):
                    leads[depth] = count
                count += 1


def _blocks(text: str) -> Iterator[tuple[int, int, list[str] | None]]:
    """Yield lines, with wrapped ones joined, and for a table's row the names of its columns."""
    lines = [line for line in LINE.finditer(text) if not line[0].isspace()]
    columns, start = None, None
    for line, following in zip_longest(lines, lines[1:]):
        if TABLE_RULE.fullmatch(line[0]):
            continue
        next_to = following and text.count("\n", line.end(), following.start()) < 2
        if next_to and text.endswith(("\n\n", "\n\r\n"), 0, line.start()):
            columns = None  # some tables have a blank line after every row, so a lone one ends nothing
        if ("|" in line[0] and following and TABLE_RULE.fullmatch(following[0])) or (
            columns is None and line[0].startswith("|") and following and following[0].startswith("|")
        ):
            columns = column_names(line[0])
        elif columns is not None and "|" in line[0]:
            yield line.start(), line.end(), columns
        else:
            columns, start = None, line.start() if start is None else start
            if not (following and following.start() - line.end() <= 2 and _goes_on(line[0], following[0])):
                yield start, line.end(), None
                start = None


def _goes_on(line: str, following: str) -> bool:
    structural = "|" in following or BULLET.match(following) or _KEY_AND_VALUE.match(following)
    if structural or heading_of(following) or heading_of(line) or without_markup(line).endswith(_STOPS):
        return False
    return following.lstrip()[0].islower() or len(line) >= _WRAPPED_LINE


def _is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[")) and bool(json.loads(text))
    except (ValueError, RecursionError):
        return False


def _fields(text: str) -> Iterator[Statement]:
    """Join an object's short fields, as "parking: garage: no, street: yes", and split long ones into sentences."""
    owners: list[str] = []
    key, fields, start, end = "", "", 0, 0
    for token in _JSON_TOKEN.finditer(text):
        value = _JSON_WORDS.get(token[0], token[0]) if token[1] is None else _unescaped(token[1])
        if token[2]:
            key = _INNER_CAPITAL.sub(" ", value)
            continue
        is_short = token[0] not in "{}[]" and len(value) <= _SHORT_VALUE
        if fields and (not is_short or len(fields) > _FIELDS_TOGETHER):
            yield Statement(start, end, _stopped(fields))
            fields = ""
        if token[0] in "{[":
            owners.append(key)
        elif token[0] in "}]":
            owners.pop()
        elif is_short:
            start, end = start if fields else token.start(), token.end()
            fields += (", " if fields else _label(*owners)) + _label(key) + value
        else:
            label = _label(key) or _label(*owners)
            for first, last in short_sentences(text, *token.span(1)):
                yield Statement(first, last, label + _stopped(without_markup(_unescaped(text[first:last]))))
                label = ""
        key = ""


def _unescaped(written: str) -> str:
    try:
        return str(json.loads(f'"{written}"')).encode(errors="replace").decode()
    except ValueError:  # a sentence can end inside an escape
        return written


def _label(*keys: str) -> str:
    return "".join(f"{key}: " for key in keys if key)


def _stopped(words: str) -> str:
    return words if words.rstrip("\"'”’)").endswith(_STOPS) else f"{words}."


def has_words(text: str) -> bool:
    """Tell whether the text has a letter or digit."""
    return any(map(str.isalnum, text))
