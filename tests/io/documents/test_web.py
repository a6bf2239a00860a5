import pytest


@pytest.mark.parametrize(
    ("markup", "blocks"),
    [
        ("<nav>Home</nav><main><p>A\n b<b>c</b></main><aside>Note</aside></html>End", ["Home", "A bc", "Note", "End"]),
        ("<script>x</script><style>p{}</style><!-- x --><p hidden>x<p style='display: none'>x<p>Shown", ["Shown"]),
        ("<a aria-controls=a>Ask</a><div id=a hidden>Told</div><details><p>More</details>", ["Ask", "Told", "More"]),
        (
            "<h2>Fa&shy;res<br>Today</h2>It leaves at<br>noon<br>Pier 4",
            ["## Fares Today", "It leaves at noon", "Pier 4"],
        ),
        ("<ol start=3><li><p>A<ul><li>B</ul><li value=9>C<li></ol>D", ["3. A\n  - B\n9. C", "D"]),
        ("412<sup>3</sup> in 10<sup>-2</sup> on the 1<sup>st</sup>", ["412³ in 10⁻² on the 1st"]),
        ("<table><tr><td><h1>A</h1><p>B<td>C<tr><td>D<td>E</table>", ["# A", "B", "C", "D", "E"]),
        (f"<pre>{'word ' * 12}and\n  more.\nx = 1</pre>", [f"{'word ' * 12}and more.", "x = 1"]),
        ("<div>" * 3000 + "Deep", ["Deep"]),
    ],
    ids=range(9),
)
def test_what_a_reader_sees_is_read(source, markup, blocks):
    assert source("a.html", markup).text.split("\n\n") == blocks


def test_a_table_repeats_spanning_cells_and_joins_its_headers(source):
    markup = """<table><caption>Fares</caption><thead><tr><th rowspan=2>Zone<th colspan=2>Price<tr><th>Adult<th>Child
        <tbody><tr><td rowspan=2>North<td>$4<td><p>$2<p>each<tr hidden><td>x<tr><td colspan=2>free</table>"""
    assert source("a.html", markup).text.splitlines() == [
        "Fares",
        "",
        "| Zone | Price Adult | Price Child |",
        "| --- | --- | --- |",
        "| North | $4 | $2 each |",
        "| North | free | free |",
    ]


@pytest.mark.parametrize("first", ["<th>Founded<td>1998", "<td>Owner<td>The city", "<td>North<td>$4<td>$2"])
def test_a_row_of_data_is_not_taken_for_a_header(source, first):
    header, _, *rows = source("a.html", f"<table><tr>{first}<tr><td>Port<td>Oslo</table>").text.splitlines()
    assert (header.strip("| "), len(rows)) == ("", 2)


def test_a_page_that_hides_most_of_its_text_is_named(source, warned):
    assert source("a.html", "Wait<div hidden><p>The whole article.</div>").text == "Wait"
    assert "most of its text is hidden" in warned[0]


def test_a_report_keeps_its_citations(report):
    markup = """<link rel=canonical href="https://example.org/r/"><p>A<sup><a href="#ref2">2</a></sup>
        B <a href="../b"><sup>[3]</sup></a> C<sup><a href="#fn1">1</a></sup>
        <a href="https://example.org/d">example.org/d</a><ol><li id=fn1><p>Fares. <a href="#fnref1">↩︎</a></ol>"""
    assert report("a.html", markup) == (
        "A<sup>2</sup> B [[3]](https://example.org/b) C[^1] https://example.org/d\n\n[^1]: Fares."
    )


@pytest.mark.parametrize(
    "head",
    [
        "<title>Fares | Harbour</title><link rel=canonical href=https://example.org/f>"
        "<meta name=author content='Pia Lind'>"
        "<meta property=article:published_time content=2019-05-01>",
        "<!-- saved from url=(0021)https://example.org/f --><title>Untitled</title><script type=application/ld+json>"
        '{"@graph": [{"author": [{"name": "Pia Lind"}], "datePublished": "2019-05-01"}]}</script>',
        "<meta property=og:url content=https://example.org/f><p>By Pia Lind<p>1 May 2019",
    ],
)
def test_a_page_says_where_it_comes_from(source, head):
    read = source("a.html", f"{head}<h1>Fares</h1><p>© 2024 Harbour")
    assert (read.title, read.url, read.author, read.year) == ("Fares", "https://example.org/f", "Pia Lind", "2019")


@pytest.mark.parametrize(
    ("text", "declared", "used"),
    [
        ("Café €4", "utf-8", "utf-8-sig"),
        ("Café €4", "utf-8", "utf-16"),
        ("Café €4", "utf-8", "cp1252"),
        ("Café €4", "iso-8859-1", "cp1252"),
        ("Café €4", "iso-8859-1", "utf-8"),
        ("Café €4", "nonsense", "cp1252"),
        ("Паром", "windows-1251", "cp1251"),
        ("渡轮", "gb2312", "gbk"),
    ],
)
def test_encodings(source, text, declared, used):
    assert source("a.htm", f'<meta charset="{declared}"><p>{text}'.encode(used)).text == text


def test_a_page_saved_as_one_file(source):
    archive = (
        'From: <Saved by Blink>\nContent-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n'
        "Content-Transfer-Encoding: quoted-printable\nContent-Location: https://example.org/f\n\n<p>Caf=C3=\n=A9\n--b--"
    )
    read = source("a.mhtml", archive)
    assert (read.text, read.url) == ("Café", "https://example.org/f")


def test_a_table_of_header_cells_keeps_its_rows(source):
    markup = "<table><tr><th>Zone<th>Price<tr><th>North<th>$4<tr><th>South<th>$5</table>"
    assert source("a.html", markup).text.splitlines()[2:] == ["| North | $4 |", "| South | $5 |"]
