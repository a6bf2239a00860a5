import random
import re
import textwrap
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import documents
import pytest
from made_documents import PICTURE, column, drawn, pdf

from citetrace.io.documents import read_document
from citetrace.io.documents.pdf.spelling import Spelling, mended
from citetrace.io.records import Limits

PROSE = (
    "The ferry leaves the harbour every morning and crosses the sound in about twenty minutes, unless the wind is "
    "so strong that the captain decides to wait for calmer weather, which happens on about nine days in a year and "
    "is announced at both of the terminals, so that nobody has to stand on the pier for longer than is needed."
)
LINES = textwrap.wrap(PROSE, 42)
ROWS = [("Ticket", "Price", "Valid for"), ("Single", "$4.50", "90 minutes"), ("Monthly", "$86.00", "31 days")]
TABLE = "\n".join(f"| {' | '.join(row)} |" for row in [ROWS[0], ["---"] * 3, *ROWS[1:]])


def pages_of(source):
    ends = [*source.page_starts[1:], None]
    return [source.text[start:end].strip() for start, end in zip(source.page_starts, ends, strict=True)]


def cells(rows, y=100):
    return [drawn(text, 72 + 120 * x, y + 16 * at) for at, row in enumerate(rows) for x, text in enumerate(row) if text]


def raised(before, number, after, y):
    parts = (part.encode().hex() for part in (before, number, after))
    return "BT/R 10 Tf 72 {} Td<{}>Tj/R 6 Tf 4 Ts<{}>Tj/R 10 Tf 0 Ts<{}>Tj ET\n".format(792 - y, *parts).encode()


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("times", [1, 4])
def test_two_columns_are_read_one_after_the_other(source, across, times):
    lines = textwrap.wrap(text := " ".join([PROSE] * times), 42)
    half = (len(lines) + 1) // 2
    places = sorted(range(len(lines)), key=lambda at: at % half if across else at)
    body = b"".join(drawn(lines[at], 72 + 240 * (at // half), 100 + 12 * (at % half)) for at in places)
    assert source("a.pdf", pdf([drawn("Ferries", 250, 60, 18) + body])).text == f"# Ferries\n\n{text}"


def test_a_sentence_runs_over_pages_past_heads_numbers_and_a_footnote(source):
    parts = [column(LINES[:3]) + drawn("* Weather permitting.", 72, 700, 8), column(LINES[3:6]), column(LINES[6:])]
    pages = [
        drawn("Harbour Rules", 72, 40, 8) + part + drawn(f"Page {n} of 3", 280, 760) for n, part in enumerate(parts, 1)
    ]
    read = source("a.pdf", pdf(pages))
    assert read.text == f"- Weather permitting.\n\n{PROSE}\n\nHarbour Rules"
    assert [page[-12:] for page in pages_of(read)[:2]] == [LINES[2][-12:], LINES[5][-12:]]


def test_a_sentence_runs_past_a_table_at_the_top_of_the_next_page(source):
    second = drawn("Table 1: Fares", 72, 80) + b"".join(cells(ROWS)) + column(LINES[4:], y=200)
    read = source("a.pdf", pdf([column(LINES[:4]), second]))
    assert read.text == f"{PROSE}\n\nTable 1: Fares\n\n{TABLE}"
    assert pages_of(read)[0] == " ".join(LINES[:4])


def test_content_that_looks_like_a_running_head_stays_on_its_page(source):
    firsts = [f"The fee in zone {n} is ten euros." for n in (1, 2, 3)]
    read = source("a.pdf", pdf([drawn(first, 72, 60) + drawn("Pay on board.", 72, 100) for first in firsts]))
    assert [page.splitlines()[0] for page in pages_of(read)] == firsts


def test_a_report_drops_running_heads_unless_they_may_be_claims(report):
    pages = [drawn("Draft", 72, 40, 8) + column([text]) + drawn("Fares are fixed [2].", 72, 750, 8) for text in "AB"]
    assert report("a.pdf", pdf(pages)) == "A\n\nFares are fixed [2].\n\nB"


@pytest.mark.parametrize(
    ("above", "below", "elsewhere", "joined"),
    [
        ("the infra-", "structure", "", "the infrastructure"),
        ("a well-", "known one", "", "a well-known one"),
        ("we re-", "sign it", "they re-sign", "we re-sign it"),
        ("the pass-", "word", "pass word password", "the password"),
        ("a night-", "shift", "night and shift", "a night-shift"),
        ("the cross-", "ings", "", "the crossings"),
        ("anti-", "European", "", "anti-European"),
        ("pre-", "and post-war", "", "pre- and post-war"),
        ("pages 10-", "12", "", "pages 10-12"),
        ("minus -", "five", "", "minus - five"),
        ("https://a.org/long-", "name", "", "https://a.org/long-name"),
        ("https://a.org/", "b/c.html", "", "https://a.org/b/c.html"),
        ("https://a.org/", "has more", "", "https://a.org/ has more"),
        ("它的票价", "很便宜", "", "它的票价很便宜"),
    ],
)
def test_lines_are_joined_as_they_were_typed(above, below, elsewhere, joined):
    dropped, joint = Spelling([above, below, elsewhere]).joint(above, below)
    assert above[: len(above) - dropped] + joint + below == joined


def test_accents_go_onto_their_letters_and_surrogates_pair_up():
    assert mended("caf´e f¨ur it´s \ud835\udc65 \ud835") == "café für it´s 𝑥 \ufffd"


def test_a_word_is_joined_over_a_page_and_a_ligature_is_spelled_out(source):
    data = pdf([column(["The harbour was rebuilt with new infra-"]), column(["structure for the \x7frst boats."])])
    data = data.replace(b"/Encoding/WinAnsiEncoding", b"/Encoding<</Differences[127/fi]>>")
    assert pages_of(read := source("a.pdf", data))[1] == "structure for the first boats."
    assert "new infrastructure for" in read.text


@pytest.mark.parametrize("order", [range(9), [0, 3, 6, 1, 4, 7, 2, 5, 8]])
def test_a_table_keeps_its_rows_however_it_is_drawn(source, order):
    page = drawn("These are the fares.", 72, 70) + b"".join(cells(ROWS)[at] for at in order) + drawn("Pay.", 72, 170)
    assert source("a.pdf", pdf([page])).text == f"These are the fares.\n\n{TABLE}\n\nPay."


def test_cells_may_wrap_be_empty_and_stand_close(source):
    page = drawn("Ticket", 72, 100) + drawn("Price", 115, 100) + drawn("Terms of use", 150, 100)
    page += (
        drawn("Day pass", 68, 118) + drawn("$11.00", 115, 118) + column(["Refunded until the", "first trip"], 150, 118)
    )
    page += drawn("Child", 72, 148) + drawn("Under six", 150, 148)
    rows = source("a.pdf", pdf([page])).text.splitlines()[2:]
    assert rows == ["| Day pass | $11.00 | Refunded until the first trip |", "| Child |  | Under six |"]


@pytest.mark.parametrize("repeated", [[], ROWS[:1]])
def test_a_table_goes_on_over_a_page_under_its_header(source, repeated):
    more = [("Weekly", "$30.00", "7 days"), ("Yearly", "$700.00", "365 days")]
    read = source("a.pdf", pdf([b"".join(cells(ROWS)), b"".join(cells(repeated + more))]))
    assert pages_of(read) == [TABLE, "| Weekly | $30.00 | 7 days |\n| Yearly | $700.00 | 365 days |"]
    assert "\n\n" not in read.text


def test_bullets_may_be_letters_or_shapes(source):
    page = drawn("•", 72, 100) + drawn("No dogs", 90, 100) + b"78 682 3 3 re f\n" + drawn("no smoking", 90, 112)
    page += drawn("1.", 72, 140) + drawn("Sit down", 100, 140) + drawn("2.", 72, 152) + drawn("Wait", 100, 152)
    assert source("a.pdf", pdf([page])).text == "- No dogs\n- no smoking\n1. Sit down\n2. Wait"


def test_a_turned_page_and_a_watermark(source):
    turned = b"q 0 1 -1 0 792 0 cm " + column(LINES) + b"Q "
    assert source("a.pdf", pdf([turned], page="/Rotate 90")).text == PROSE
    marked = column(LINES[:4]) + b"BT/R 60 Tf .7 .7 -.7 .7 90 600 Tm(DRAFT)Tj ET\n" + column(LINES[4:], y=148)
    assert source("a.pdf", pdf([marked])).text == f"{PROSE}\n\nDRAFT"


def test_what_was_typed_into_a_form_is_read(source):
    field = "/Annots[<</Subtype/Widget/FT/Tx/Rect[110 688 200 702]/V(Maria Okafor)>>]"
    assert source("a.pdf", pdf([column(["Captain:"])], page=field)).text == "Captain: Maria Okafor"


def test_a_raised_number_is_no_digit_of_a_figure(source, report):
    data = pdf([raised("It carried 412", "3", ", all told.", 100)])
    assert source("a.pdf", data).text == "It carried 412³, all told."
    assert report("a.pdf", data) == "It carried 412<sup>3</sup>, all told."


def test_a_report_keeps_its_links_and_footnotes(report):
    page = column(["See the fares for more."]) + raised("It is cheap.", "1", " Take it.", 130)
    page += drawn("1", 72, 700, 8) + drawn("fares.pdf, p. 2.", 90, 700, 8)
    link = "/Annots[<</Subtype/Link/Rect[91 688 132 702]/A<</S/URI/URI(https://example.org/f)>>>>]"
    assert report("a.pdf", pdf([page], page=link)).split("\n\n") == [
        "See [the fares](https://example.org/f) for more.",
        "It is cheap.[^1] Take it.",
        "[^1]: fares.pdf, p. 2.",
    ]


def test_a_citation_that_opens_a_line_is_no_entry_of_a_list(report):
    text = ["The ferry leaves the harbour every morning at six", "[1] and it comes back to the same pier at noon."]
    entries = ["[1] Okafor, M. The Harbour Ferry Handbook, 2021.", "[2] Lind, P. Catering on commuter vessels. Oslo,"]
    page = (
        column(text) + drawn("References", 72, 150, font="B") + column([*entries, "Marine Press.", "[3] Fares"], y=170)
    )
    blocks = report("a.pdf", pdf([page])).split("\n\n")
    assert blocks == [" ".join(text), "# References", entries[0], f"{entries[1]} Marine Press.", "[3] Fares"]


def test_entries_without_numbers_are_told_by_their_hanging_indents(report):
    page = drawn("Lind, P. (2019). Catering on the commuter vessels of", 72, 100) + drawn("the north. Oslo.", 90, 112)
    page += column(["Okafor, M. (2021). The Harbour Ferry Handbook, v. 2.", "Sato, K. (2020). Piers."], y=124)
    assert [entry[:4] for entry in report("a.pdf", pdf([page])).split("\n\n")] == ["Lind", "Okaf", "Sato"]


def test_details_come_from_the_metadata_or_else_the_first_page(source):
    page = drawn("Harbour Ferry Handbook", 72, 60, 20) + column(["By Maria Okafor", "", "March 2021", "", *LINES])
    labels = "/PageLabels<</Nums[0<</S/r>>1<</S/D/St 7>>]>>"
    junk = "/Info<</Title(Microsoft Word - x.doc)/Author(Admin)/CreationDate(D:20240101)>>"

    def with_info(pages, info, **more):
        return pdf(pages, trailer="/Info 99 0 R", **more).replace(
            b"xref\n0", b"99 0 obj%s endobj\nxref\n0" % info[5:].encode()
        )

    read = source("a.pdf", with_info([page, b""], junk, catalog=labels))
    assert (read.title, read.author, read.year) == ("Harbour Ferry Handbook", "Maria Okafor", "2021")
    assert (read.page_labels, read.page_starts) == (("i", "7"), (0, len(read.text)))
    read = source(
        "a.pdf", with_info([column(LINES)], "/Info<</Title(Fares)/Author(P. Lind)/CreationDate(D:20190101)>>")
    )
    assert (read.title, read.author, read.year, read.page_labels) == ("Fares", "P. Lind", "2019", None)


def test_scanned_pages_keep_their_place_and_are_named(source, warned):
    read = source("a.pdf", pdf([column(LINES[:3]), PICTURE, b"", PICTURE + column(LINES[3:])]))
    assert pages_of(read) == [" ".join(LINES[:3]), "", "", " ".join(LINES[3:])]
    assert [one.partition("a.pdf: ")[2] for one in warned] == ["page 2 is scanned, so text there is not read"]


def test_a_file_that_lacks_its_end_is_named(source, warned):
    assert source("a.pdf", pdf([column(LINES)])[:-7]).text == PROSE
    assert "cut short" in warned[0]


def test_no_word_is_lost_or_moved_to_another_page_in_any_layout(source):
    rng = random.Random(0)
    for _ in range(15):
        pages = [[f"w{page}x{n}z" for n in range(40)] for page in "abc"]
        places = [(x, y) for x in (72, 200, 330) for y in range(100, 400, 12)]
        drawings = [
            zip(words, sorted(rng.sample(places, 40), key=itemgetter(rng.randrange(2))), strict=True) for words in pages
        ]
        read = source("a.pdf", pdf([b"".join(drawn(word, *place) for word, place in page) for page in drawings]))
        assert [sorted(re.findall(r"w\w+z", page)) for page in pages_of(read)] == list(map(sorted, pages))


def test_threads_read_at_once(tmp_path):
    written = documents.write(path := tmp_path / "a.pdf", 2)
    with ThreadPoolExecutor(6) as pool:
        (text,) = set(pool.map(lambda _: read_document(path, Limits(), print)["text"], range(12)))
    assert [sentence for sentence in written if sentence not in text] == []


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_page_that_is_shown_sideways_reads_the_same(source, angle):
    page = raised("It carried 412", "3", ", all told.", 70) + b"".join(cells(ROWS))
    assert source("a.pdf", pdf([page], page=f"/Rotate {angle}")).text == f"It carried 412³, all told.\n\n{TABLE}"


def test_a_sentence_between_two_tables_is_no_row(source):
    page = b"".join([*cells(ROWS), drawn("Or pay more.", 50, 146), *cells(ROWS, y=164)])
    assert source("a.pdf", pdf([page])).text == f"{TABLE}\n\nOr pay more.\n\n{TABLE}"


def test_letters_that_have_no_font_here_are_named(source, warned):
    shapeless = b"".join(drawn(" ", 72 + 5 * at, 200, font="B") for at in range(60))
    assert source("a.pdf", pdf([column(["2016"]) + shapeless])).text == "2016"
    assert "page 1 is in a font that is neither embedded nor installed" in warned[0]


def test_a_caption_does_not_run_on_past_its_table(source):
    page = b"".join([drawn("Table 1: Some usual fares", 72, 80), *cells(ROWS), drawn("and so it ends.", 72, 200)])
    assert source("a.pdf", pdf([page])).text == f"Table 1: Some usual fares\n\n{TABLE}\n\nand so it ends."
