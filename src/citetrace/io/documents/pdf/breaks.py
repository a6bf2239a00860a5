"""Carry paragraphs and tables over the end of a column or a page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from citetrace.io.documents.pdf.lines import BULLETS, Line
from citetrace.io.documents.pdf.paragraphs import Paragraph, alike, ends_a_sentence, in_mid_sentence, label_of
from citetrace.io.documents.pdf.tables import Table

_CAPTION = re.compile(
    r"(?i)(?:fig(?:ure|\.)?|table|tab\.|abbildung|tabelle|listing) ?[\dIVX][\d.IVX]*+ ?(?:[.:–—]|(?-i:[A-Z]))"
)
_MOST_ASIDES = 200


@dataclass(eq=False)
class Rows:
    """A table, with the page of each row."""

    table: Table
    pages: list[int]
    aside: bool = False


Block = Paragraph | Rows


def carried_over(blocks: Iterable[Block], body: float) -> list[Block]:
    """Join what a column's end cuts. Notes and tables in between move aside, but stay on their own page."""
    done: list[Block] = []
    unfinished: Paragraph | None = None  # the latest block of the main text
    between: list[Block] = []
    for block in blocks:
        latest = next((one for one in reversed(between[-9:]) if not one.aside), None)
        if isinstance(block, Rows):
            if not (isinstance(latest, Rows) and _extend_table(latest, block)):
                between.append(block)
        elif unfinished and _resumes(unfinished, block, between) and _make_way(unfinished, block, between, done):
            unfinished.lines += block.lines
            unfinished.pages += block.pages
            unfinished.room = block.room
        elif block.aside or (unfinished and len(between) < _MOST_ASIDES and _interrupts(block, unfinished, body)):
            between.append(block)
        else:
            done += [*([unfinished] if unfinished else []), *between]
            unfinished, between = block, []
    return [*done, *([unfinished] if unfinished else []), *between]


def _interrupts(block: Paragraph, unfinished: Paragraph, body: float) -> bool:
    """Tell whether a note, a caption or a figure's label stands in the middle of a sentence."""
    last, first = unfinished.lines[-1], block.lines[0]
    if ends_a_sentence(last) or not unfinished.wraps_before(None) or block.pages[0] > unfinished.pages[-1] + 2:
        return False
    return last.size < 1.1 * body and bool(first.size < 0.94 * last.size or _CAPTION.match(first.text))


def _resumes(paragraph: Paragraph, block: Paragraph, between: list[Block]) -> bool:
    last, line = paragraph.lines[-1], block.lines[0]
    if block.aside or not (block.opens_column or between) or not alike(last, line) or _CAPTION.match(line.text):
        return False
    if block.pages[0] > paragraph.pages[-1] + 1 and not any(one.pages[0] == block.pages[0] - 1 for one in between):
        return False  # a page between them gave no text
    if line.text[0] in BULLETS or (label_of(line) and (label_of(paragraph.lines[0]) or ends_a_sentence(last))):
        return False
    if between and _CAPTION.match(paragraph.lines[0].text) and not between[0].aside:
        return False
    if in_mid_sentence(last, line):
        return paragraph.wraps_before(line) or not ends_a_sentence(last)
    if any(isinstance(one, Rows) for one in between) and block.pages[0] == paragraph.pages[-1] and line.y > last.y:
        return False
    # An entry of a reference list has full stops within it.
    goes_on = not ends_a_sentence(last) or (label_of(paragraph.lines[0]).startswith("[") and not line.bold)
    return paragraph.wraps_before(line) and goes_on and last.bold == line.bold


def _make_way(paragraph: Paragraph, rest: Paragraph, between: list[Block], done: list[Block]) -> bool:
    """Finish what must stay on the page that a paragraph leaves. Fail if that would put text on a wrong page."""
    staying = [one for one in between if one.pages[0] < rest.pages[0] and not one.aside]
    if not staying:
        return True
    if (page := staying[-1].pages[-1]) > paragraph.pages[0]:
        ends = (at + 1 for at in reversed(range(len(paragraph.lines) - 1)) if ends_a_sentence(paragraph.lines[at]))
        if not (cut := next(ends, 0)) or paragraph.pages[cut] < page or staying[0].pages[0] < paragraph.pages[cut - 1]:
            return False
        done.append(Paragraph(paragraph.lines[:cut], paragraph.pages[:cut]))
        del paragraph.lines[:cut], paragraph.pages[:cut]
    done += staying
    between[:] = [one for one in between if one not in staying]
    return True


def _wraps(above: list[Line], below: list[Line]) -> bool:
    return not below or (bool(above) and (len(above) > 1 or " " in above[0].text) and below[0].text[0].islower())


def _extend_table(table: Rows, more: Rows) -> bool:
    """Add the rows of a table that goes on from the page before, without its repeated header."""
    ours, theirs = table.table, more.table
    if more.pages[0] != table.pages[-1] + 1 or len(ours.columns) != len(theirs.columns):
        return False
    headers = [[[line.text for line in cell] for cell in one.rows[0]] for one in (ours, theirs)]
    repeats = headers[0] == headers[1]
    aligned = all(a[0] <= b[1] and b[0] <= a[1] for a, b in zip(ours.columns, theirs.columns, strict=True))
    if not repeats and (not aligned or all(line.bold for cell in theirs.rows[0] for line in cell)):
        return False
    rows = theirs.rows[repeats:]
    if rows and not rows[0][0] and all(map(_wraps, ours.rows[-1], rows[0])):
        ours.rows[-1] = [above + below for above, below in zip(ours.rows[-1], rows.pop(0), strict=True)]
    ours.rows += rows
    table.pages += more.pages[: len(rows)]
    return True
