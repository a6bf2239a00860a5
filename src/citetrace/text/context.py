"""A claim as a careful reader has it: without markup, and with what stands before and above it."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from citetrace.records import Span
from citetrace.text.claims import Sentence
from citetrace.text.markup import BULLET, TABLE_RULE, Excerpt, column_names, heading_of, row_in_words


@dataclass(frozen=True, slots=True)
class ClaimInContext:
    words: Excerpt  # its places are in the answer
    previous: str = ""  # the sentence before, in the same line
    lead_in: str = ""  # of its list or table
    heading: str = ""
    opens_answer: bool = False


def written_words(answer: str, sentence: Sentence, markers: Iterable[Span]) -> Excerpt:
    """Find the place in the answer of each character of a sentence's text."""
    span, text = sentence.span, sentence.text
    in_markers = {at for marker in markers for at in range(marker.start, marker.end)}
    kept = [at for at in range(span.start, span.end) if at not in in_markers]
    written = "".join(answer[at] for at in kept)
    # The text is what was written with parts left out, such as an opening "Based on the sources,".
    places: list[int | None] = []
    at = max(0, written.find(text[1:12]) - 1)
    for character in text:
        while at < len(written) and written[at].casefold() != character.casefold():
            at += 1
        places.append(kept[at] if at < len(written) else None)
        at += 1
    return Excerpt(text, tuple(places))


def in_context(answer: str, sentences: list[Sentence], written: list[Excerpt]) -> list[ClaimInContext]:
    """Give each sentence of an answer its context, in one pass down the lines."""
    lines = answer.split("\n")
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    numbers = [bisect_right(starts, sentence.span.start) - 1 for sentence in sentences]
    found: list[ClaimInContext] = []
    heading, columns = "", None
    leads: dict[int, str] = {}  # by indentation; -1 for a paragraph
    for index, (sentence, words, number) in enumerate(zip(sentences, written, numbers, strict=True)):
        line, bullet = lines[number], BULLET.match(lines[number])
        if index and not all("|" in since for since in lines[numbers[index - 1] + 1 : number + 1]):
            columns = None
        empty_cells = answer.count("|", starts[number], sentence.span.start) - line.lstrip().startswith("|")
        if number + 1 < len(lines) and TABLE_RULE.fullmatch(lines[number + 1]):
            columns = [""] * empty_cells + column_names(words.text)
            words = row_in_words(words, [])
        else:
            words = words.without_markup() if columns is None else row_in_words(words, columns[empty_cells:])
        depth = len(bullet[1]) if bullet else -1 if columns is None else 0
        leads = {level: text for level, text in leads.items() if level < depth}
        previous = found[-1].words.text if index and numbers[index - 1] == number else ""
        found.append(ClaimInContext(words, previous, " ".join(leads.values()), heading, opens_answer=not index))
        if heading_of(line):
            heading = words.text.lstrip("# ").rstrip(":：")
        elif words.text.endswith((":", "：")):
            leads[depth] = words.text
    return found
