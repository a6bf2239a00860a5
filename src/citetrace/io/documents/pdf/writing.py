"""Write a PDF's blocks as Markdown, and note where each page starts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from citetrace.io.documents import markdown
from citetrace.io.documents.markdown import Run
from citetrace.io.documents.pdf.breaks import Block, Rows
from citetrace.io.documents.pdf.lines import BULLETS, Line
from citetrace.io.documents.pdf.paragraphs import Paragraph, ends_a_sentence, label_of
from citetrace.io.documents.pdf.spelling import Spelling, mended

# Stands before the first text of a page while a block is written. No text has it.
_TURN = "\ufdd2"
_LONGEST_HEADING = 180
_NOTE = re.compile(r"<sup>(\d{1,3})</sup> ?|(\d{1,3}) ?(?=[^\d\s.,)])")


class Writer:
    """Knows a document's usual size of type and its spelling."""

    def __init__(self, blocks: Sequence[Block], body: float, spelling: Spelling, *, cites: bool) -> None:
        self._blocks, self._body, self._spelling, self._cites = blocks, body, spelling, cites
        sizes = {round(one.lines[0].size) for one in blocks if isinstance(one, Paragraph) and self._is_heading(one)}
        self._levels = {size: level for level, size in enumerate(sorted(sizes, reverse=True), start=1)}

    def text(self, pages: int) -> tuple[str, tuple[int, ...]]:
        """Give the text, and the offset of each page in it."""
        parts: list[str] = []
        starts: list[int] = []
        length, before = 0, ""
        for block, text in self._with_notes_last() if self._cites else self._written():
            gap, before = markdown.separator(before, text) if parts else "", text
            parts.append(gap)
            length += len(gap)
            for page, piece in zip(dict.fromkeys(block.pages), text.split(_TURN), strict=False):
                starts += [length] * (page + 1 - len(starts))
                parts.append(piece)
                length += len(piece)
        return "".join(parts), (*starts, *[length] * (pages - len(starts)))

    def title(self) -> str:
        """Give the largest heading of the first page that has text."""
        first = [one for one in self._blocks if one.pages[0] == self._blocks[0].pages[0] and isinstance(one, Paragraph)]
        headings = [one for one in first if self._is_heading(one) and (one is first[0] or self._is_large(one))]
        largest = max(headings, key=lambda one: one.lines[0].size, default=None)
        runs = self._runs(largest.lines) if largest else []
        return mended(markdown.inline([run for run in runs if not run.raised or run.text.isupper()], cites=False))

    def _written(self) -> Iterator[tuple[Block, str]]:
        for block in self._blocks:
            text = self._table(block) if isinstance(block, Rows) else self._paragraph(block)
            if text.strip(_TURN):
                yield block, mended(text)

    def _with_notes_last(self) -> list[tuple[Block, str]]:
        """Write a report's footnotes and their marks as Markdown's, where the page leaves no doubt of the mark."""
        written = list(self._written())
        by_page: dict[int, list[int]] = defaultdict(list)
        for at, (block, _) in enumerate(written):
            for page in dict.fromkeys(block.pages):
                by_page[page].append(at)
        notes: dict[int, tuple[Block, str]] = {}
        labels: set[str] = set()
        for at, (block, text) in enumerate(written):
            found = _NOTE.match(text)
            if not found or isinstance(block, Rows) or not (found[1] or block.lines[0].size < 0.94 * self._body):
                continue
            number = found[1] or found[2]
            mark, label = f"<sup>{number}</sup>", number if number not in labels else f"{number}p{block.pages[0] + 1}"
            citing = [one for one in by_page[block.pages[0]] if one != at and mark in written[one][1]]
            if len(citing) == 1 and written[citing[0]][1].count(mark) == 1:
                written[citing[0]] = written[citing[0]][0], written[citing[0]][1].replace(mark, f"[^{label}]")
            elif found[1] or citing:
                label = number
            else:
                continue
            labels.add(label)
            notes[at] = block, f"[^{label}]: {text[found.end() :]}"
        return [*(one for at, one in enumerate(written) if at not in notes), *notes.values()]

    def _paragraph(self, paragraph: Paragraph) -> str:
        text = markdown.inline(self._runs(paragraph.lines, paragraph.pages), cites=self._cites)
        if self._is_heading(paragraph):
            return markdown.heading(text, self._levels[round(paragraph.lines[0].size)])
        return re.sub(rf"^(?:[{BULLETS}] ?|[–*] )", "- ", text)

    def _table(self, rows: Rows) -> str:
        cells = [[markdown.inline(self._runs(cell), cites=self._cites) for cell in row] for row in rows.table.rows]
        bold = [all(line.bold for cell in row for line in cell) for row in rows.table.rows[:2]]
        lines = markdown.table(cells, int(bold == [True, False]))
        pages = [page for page, row in zip(rows.pages, cells, strict=True) if any(row)]
        for back in range(1, min(len(pages), len(lines))):
            if pages[-back] != pages[-back - 1]:
                lines[-back] = _TURN + lines[-back]
        return "\n".join(lines)

    def _runs(self, lines: Sequence[Line], pages: Sequence[int] = ()) -> list[Run]:
        runs: list[Run] = []
        for at, line in enumerate(lines):
            if at:
                dropped, joint = self._spelling.joint(lines[at - 1].text, line.text)
                last, turns = runs[-1], bool(pages) and pages[at] != pages[at - 1]
                runs[-1] = last._replace(text=last.text[: len(last.text) - dropped])
                runs.append(Run(joint + _TURN * turns, link=last.link if last.link == line.runs[0].link else ""))
            runs += [run._replace(text=run.text.replace(_TURN, "")) for run in line.runs]
        return runs

    def _is_large(self, paragraph: Paragraph) -> bool:
        return paragraph.lines[0].size > 1.12 * self._body

    def _is_heading(self, paragraph: Paragraph) -> bool:
        lines = paragraph.lines
        length = sum(len(line.text) for line in lines)
        if paragraph.aside or len(lines) > 4 or length > _LONGEST_HEADING:
            return False
        if (
            lines[0].text[0] in BULLETS
            or label_of(lines[0]).startswith("[")
            or not re.search(r"[^\W\d]{2}", lines[0].text)
        ):
            return False
        if ends_a_sentence(lines[-1]) and not lines[-1].text.endswith("?"):
            return False  # large or bold, it still states something
        is_bold = all(line.bold for line in lines) and lines[0].size > 0.89 * self._body
        return self._is_large(paragraph) or (is_bold and length < _LONGEST_HEADING / 2)
