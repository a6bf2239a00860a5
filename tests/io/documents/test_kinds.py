import gzip
import io
import subprocess
import sys
import zipfile

import pytest
from made_documents import PICTURE, column, docx, drawn, paragraph, pdf

from citetrace.errors import CitetraceError
from citetrace.io.documents import read_document, read_report
from citetrace.io.folder import read_folder
from citetrace.io.records import Limits
from citetrace.text.sentences import outline

SENTENCE = "The harbour was rebuilt with new infrastructure in 2020."
ROWS = [("Ticket", "Price"), ("Single", "$4.50"), ("Monthly", "$86.00")]
PDF = pdf([column([SENTENCE])] * 2)
LOCKED = b"99 0 obj<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>endobj\nxref\n0" % (b"0" * 64, b"0" * 64)


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr(name, "<a/>")
    return data.getvalue()


def test_the_same_text_reads_the_same_in_every_kind(source):
    page = drawn("Fares", 72, 60, 16) + column(["The harbour was rebuilt with new infra-", "structure in 2020."])
    page += b"".join(drawn(text, 72 + 99 * x, 150 + 15 * y) for y, row in enumerate(ROWS) for x, text in enumerate(row))
    word_rows = "".join(f"<w:tr><w:tc>{paragraph(a)}</w:tc><w:tc>{paragraph(b)}</w:tc></w:tr>" for a, b in ROWS)
    title = paragraph("Fares", '<w:pStyle w:val="Heading1"/>')
    files = {
        "a.pdf": pdf([page]),
        "a.docx": docx(f"{title}{paragraph(SENTENCE)}<w:tbl>{word_rows}</w:tbl>"),
        "a.html": f"<h1>Fares</h1><p>{SENTENCE}<table>{''.join(f'<tr><td>{a}<td>{b}' for a, b in ROWS)}</table>",
        "a.md": f"# Fares\n\n{SENTENCE}\n\nTicket|Price\n-|-\nSingle|$4.50\nMonthly|$86.00\n",
        "a.txt": f"Fares\n\n{SENTENCE}\n\nTicket|Price\n-|-\nSingle|$4.50\nMonthly|$86.00\n",
    }
    expected = ["Fares:", SENTENCE, "Ticket: Single; Price: $4.50.", "Ticket: Monthly; Price: $86.00."]
    for name, data in files.items():
        read = source(name, data)
        statements = [one.text for one in outline(read.text, read.title)]
        assert (read.file, read.title, statements) == (name, "Fares", expected)


UNREADABLE = [
    ("a.pdf", pdf([PICTURE, PICTURE + drawn("EXHIBIT 4", 72, 700)]), {}, "scanned"),
    ("a.pdf", pdf([b""], trailer="/Encrypt 99 0 R/ID[<00><00>]").replace(b"xref\n0", LOCKED), {}, "encrypted"),
    ("a.pdf", pdf([drawn("\x03\x04\x05\x06" * 9, 72, 99)]), {}, "does not name its letters"),
    ("a.pdf", PDF[:90], {}, "damaged"),
    ("a.pdf", pdf([b""]), {}, "no text"),
    ("a.pdf", b"", {}, "empty"),
    ("a.pdf", "<!DOCTYPE html><p>Sign in", {}, "a web page, not a PDF"),
    ("a.pdf", PDF, {"pages": 1}, "limit of 1 for pages"),
    ("a.pdf", PDF, {"characters": 99}, "limit of 99 for characters"),
    ("a.pdf", gzip.compress(PDF + bytes(9999)), {"unpacked": 5000}, "limit of 5,000 for unpacked"),
    ("a.docx", docx(paragraph("a" * 9999)), {"unpacked": 5000}, "limit of 5,000 for unpacked"),
    ("a.docx", docx(paragraph("a" * 9999)), {"characters": 99}, "limit of 99 for characters"),
    ("a.docx", docx(paragraph("a"))[:-40], {}, "damaged"),
    ("a.docx", docx("<w:p>"), {}, "damaged"),
    ("a.docx", docx("<w:p>" * 300 + "</w:p>" * 300), {}, "nested"),
    ("a.docx", zipped("xl/workbook.xml"), {}, "not a Word document"),
    ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), {}, "encrypted"),
    ("a.docx", b"\xd0\xcf\x11\xe0", {}, "old format"),
    ("a.html", "<div id=app></div><script>fill()</script>", {}, "scripts are not run"),
    ("a.html", "<article>" * 10_001, {}, "nested"),
    ("a.html", "<table>" + "<tr><td colspan=99>Text<td>" * 2, {"characters": 500}, "limit of 500 for characters"),
    ("a.html", b"\x89PNG\r\n\x1a\n\0\0", {}, "not a web page"),
    ("a.txt", b"caf\x81 noir", {}, "not valid text"),
    ("a.txt", "a" * 100, {"characters": 99}, "limit of 99 for characters"),
    ("a.pptx", zipped("a"), {}, "this kind of file is not read"),
]


@pytest.mark.parametrize(("name", "data", "limits", "cause"), UNREADABLE, ids=[one[3] for one in UNREADABLE])
def test_an_unreadable_source_says_why_and_such_a_report_is_refused(source, saved, name, data, limits, cause):
    read = source(name, data, **limits)
    assert (read.text, read.file, cause in read.unreadable, name in read.unreadable) == ("", name, True, False)
    with pytest.raises(CitetraceError, match=f"{name}: .*{cause}"):
        read_report(saved(name, data), Limits(**limits), print)


@pytest.mark.parametrize("read", [read_document, read_report])
def test_a_missing_file_raises(read, tmp_path):
    with pytest.raises(CitetraceError, match=r"gone\.pdf: no such file"):
        read(tmp_path / "gone.pdf", Limits(), print)


@pytest.mark.parametrize("name", ["download", "A.PDF", "a.txt"])
def test_a_pdf_is_known_by_its_content(source, name):
    assert source(name, PDF).page_starts == (0, len(SENTENCE) + 2)


def test_a_text_report_is_left_as_it_is(report):
    assert report("a.md.gz", gzip.compress(b"\n# A\n\nB  [1].\n")) == "\n# A\n\nB  [1].\n"


@pytest.mark.parametrize(
    ("text", "details"),
    [
        (
            '---\ntitle: "Fares"\nauthor:\n- A. Ek\n- B. Oz\ndate: 2019-05-01\n---\n# B',
            ("Fares", "A. Ek; B. Oz", "2019"),
        ),
        ("Fares\n=====\n\nAuthor: Pia Lind\nPublished 3 May 2019", ("Fares", "Pia Lind", "2019")),
        ("Fares\n\nPia Lind, 2019\n\nIt is cheap.", ("Fares", "Pia Lind", "2019")),
        ("# Fares\n## Harbour Lines\nIt was built in 1998 by Ek.", ("Fares", None, None)),
        ("It is cheap.\n\nTake it.", ("", None, None)),
    ],
)
def test_a_text_file_keeps_its_text_and_gives_its_details(source, text, details):
    read = source("a.md", text)
    assert (read.text, (read.title, read.author, read.year)) == (text, details)


def test_a_folder_numbers_its_text_files_first_and_keeps_what_it_cannot_read(tmp_path, saved, warned):
    for folder in ("page_files", "my_files"):
        (tmp_path / folder).mkdir()
    files = {"a 10.pdf": PDF, "a 2.pdf": pdf([PICTURE]), "page.html": "<title>Fares</title>Cheap.", "z.txt": "Late."}
    others = {"page_files/frame.html": "Ad.", "page_files/a.png": "", "my_files/b.md": "Mine.", "~$draft.docx": ""}
    for name, data in (files | others).items():
        saved(name, data)
    sources = read_folder(tmp_path, Limits(), warned.append).sources
    assert [(one["id"], one["file"], one["title"], "unreadable" in one) for one in sources] == [
        ("1", "my_files/b.md", "my_files/b.md", False),
        ("2", "z.txt", "z.txt", False),
        ("3", "a 2.pdf", "a 2.pdf", True),
        ("4", "a 10.pdf", "a 10.pdf", False),
        ("5", "page.html", "Fares", False),
    ]
    assert warned == [f"{tmp_path / 'a 2.pdf'}: it is scanned; add a text layer with OCR"]


def test_a_folder_needs_a_document_even_if_it_is_unreadable(tmp_path, saved):
    saved("a.txt", "")
    with pytest.raises(CitetraceError, match="with any text"):
        read_folder(tmp_path, Limits(), print)
    saved("b.pdf", "x")
    assert read_folder(tmp_path, Limits(), print).sources[1]["unreadable"] == "not a PDF"


@pytest.mark.slow
def test_the_libraries_load_only_when_needed():
    code = "import sys, citetrace.io.folder; sys.exit('pypdfium2' in sys.modules or 'selectolax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
