"""Read a PDF: its words, then its margins, columns, paragraphs and pages."""

from collections.abc import Iterator, Sequence

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents.details import Document
from citetrace.io.documents.markdown import keeps_head
from citetrace.io.documents.pdf.breaks import Block, Rows, carried_over
from citetrace.io.documents.pdf.columns import in_reading_order
from citetrace.io.documents.pdf.lines import Line, Word, lines_of, usual_size
from citetrace.io.documents.pdf.margins import margins
from citetrace.io.documents.pdf.paragraphs import Paragraph, measures, paragraphs_of
from citetrace.io.documents.pdf.pdfium import GARBLED, SCANNED, Page, read_pages
from citetrace.io.documents.pdf.spelling import Spelling
from citetrace.io.documents.pdf.tables import Table
from citetrace.io.documents.pdf.writing import Writer
from citetrace.io.records import Limits

_PAGES_NAMED = 8


def read(data: bytes, limits: Limits, warn: Warn, *, cites: bool) -> Document:
    """Read a PDF file. A page that gives no text keeps its place."""
    pages, stated = read_pages(data, limits, links=cites)
    _report_faults(pages, warn)
    if b"%%EOF" not in data[-4096:]:
        warn("it seems to be cut short, so text may be missing")
    writer = laid_out([page.lines for page in pages], cites=cites)
    text, starts = writer.text(len(pages))
    labels = tuple(page.label or str(number) for number, page in enumerate(pages, start=1))
    return Document(
        text,
        titles=[stated["Title"], writer.title()],
        authors=[stated["Author"]],
        created=stated["CreationDate"],
        page_starts=starts,
        page_labels=labels if any(page.label for page in pages) else (),
    )


def laid_out(pages: Sequence[Sequence[Line]], *, cites: bool) -> Writer:
    """Make paragraphs and tables of each page's lines."""
    body = usual_size(line for lines in pages for line in lines)
    heads = margins(pages, body)
    bodies = [[line for line in lines if line not in found] for lines, found in zip(pages, heads, strict=True)]
    parts = [list(in_reading_order(lines)) for lines in bodies]
    usual = measures(part for page in parts for part in page if isinstance(part, list))
    # Each running head is kept once, unless it repeats a line of the text.
    said = {line.text.casefold() for lines in bodies for line in lines}

    def blocks() -> Iterator[Block]:
        for page, own in enumerate(parts):
            upright = next((part[0].angle for part in own if isinstance(part, list) and part), 0)
            for part in own:
                if isinstance(part, Table):
                    yield Rows(part, [page] * len(part.rows))
                    continue
                for paragraph in paragraphs_of(part, page, usual):
                    paragraph.aside = paragraph.lines[0].angle != upright
                    yield paragraph
            for words in heads[page].values():
                if keeps_head(words, cites=cites) and words.casefold() not in said:
                    said.add(words.casefold())
                    yield Paragraph(lines_of([Word(words, 0, 0, 0, body)]), [page], aside=True)

    spelling = Spelling(line.text for lines in bodies for line in lines)
    return Writer(carried_over(blocks(), body), body, spelling, cites=cites)


def _report_faults(pages: list[Page], warn: Warn) -> None:
    faults = list(dict.fromkeys(page.fault for page in pages if page.fault))
    if faults and not any(page.lines and page.fault != SCANNED for page in pages):
        advice = "; add a text layer with OCR" * (SCANNED in faults or GARBLED in faults)
        raise CitetraceError(f"it is {' or '.join(faults)}{advice}")
    for fault in faults:
        numbers = [str(number) for number, page in enumerate(pages, start=1) if page.fault == fault]
        more = f" and {len(numbers) - _PAGES_NAMED} more" * (len(numbers) > _PAGES_NAMED)
        named = f"pages {', '.join(numbers[:_PAGES_NAMED])}{more} are" if numbers[1:] else f"page {numbers[0]} is"
        warn(f"{named} {fault}, so text there is not read")
