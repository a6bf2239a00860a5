from made_documents import docx, paragraph, run

RAISED = '<w:vertAlign w:val="superscript"/>'


def numbered(text, number, level=0):
    return paragraph(text, f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>')


def scheme(name, *levels):
    written = (
        f'<w:lvl w:ilvl="{at}"><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text) in enumerate(levels)
    )
    return f'<w:abstractNum w:abstractNumId="{name}">{"".join(written)}</w:abstractNum>{listed(name, name)}'


def listed(number, name, more=""):
    return f'<w:num w:numId="{number}"><w:abstractNumId w:val="{name}"/>{more}</w:num>'


def field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{one}"/></w:r>' for one in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def cell(text, style=""):
    return f"<w:tc><w:tcPr>{style}</w:tcPr>{paragraph(text)}</w:tc>"


def test_tracked_changes_are_accepted_and_hidden_text_is_left_out(report):
    body = paragraph(
        run("It costs ")
        + "<w:del><w:r><w:delText>$9</w:delText></w:r></w:del>"
        + f"<w:ins>{run('$4')}</w:ins><w:moveFrom>{run(' moved')}</w:moveFrom>{run(' hidden', '<w:vanish/>')}",
        "<w:rPr><w:del/></w:rPr>",
    )
    body += f"<w:sdt><w:sdtContent>{paragraph(' a day.')}</w:sdtContent></w:sdt>"
    body += f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr>{cell('gone')}</w:tr></w:tbl>"
    assert report("a.docx", docx(body)) == "It costs $4 a day."


def test_citations_of_every_kind_are_kept(report, source):
    body = paragraph(
        run("A.")
        + run("1,", RAISED)
        + run("2", '<w:rStyle w:val="Up"/>')
        + f'{run(" B ")}<w:hyperlink r:id="link">{run("the ")}{run("page")}</w:hyperlink>{run(" C ")}'
        + field('HYPERLINK "https://example.org/c"', "here")
        + field("ADDIN ZOTERO_ITEM {}", " [3]")
        + '<w:r><w:endnoteReference w:id="2"/></w:r><w:r><w:footnoteReference w:id="2"/></w:r>'
    )
    data = docx(
        body,
        styles=f'<w:style w:styleId="Up"><w:rPr>{RAISED}</w:rPr></w:style>',
        footnotes=f'<w:footnote w:id="1">{paragraph("Unused")}</w:footnote>'
        f'<w:footnote w:id="2">{paragraph("Foot,")}{paragraph("p. 2.")}</w:footnote>',
        endnotes=f'<w:endnote w:id="2">{paragraph("End.")}</w:endnote>',
    )
    assert report("a.docx", data).split("\n\n") == [
        "A.<sup>1,2</sup> B [the page](https://example.org/a%20%28b%29) C [here](https://example.org/c) [3][^1][^2]",
        "[^1]: End.",
        "[^2]: Foot, p. 2.",
    ]
    assert source("a.docx", data).text.startswith("A.¹,² B the page C here [3]")


def test_automatic_numbers_are_written_out(report):
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering = scheme(1, ("decimal", "%1."), ("lowerLetter", "%1%2)")) + listed(4, 1, restart)
    numbering += scheme(2, ("decimal", "[%1]"), ("upperRoman", "%2.")) + scheme(3, ("bullet", "o"))
    styles = '<w:style w:styleId="Ref"><w:basedOn w:val="List"/></w:style>'
    styles += '<w:style w:styleId="List"><w:pPr><w:numPr><w:numId w:val="2"/></w:numPr></w:pPr></w:style>'
    items = [(1, 0), (1, 1), (1, 1), (3, 0), (1, 0), (1, 1), (4, 0), (4, 0), (0, 0), (2, 0), (2, 1)]
    body = "".join(numbered("x", *item) for item in items) + paragraph("x", '<w:pStyle w:val="Ref"/>')
    lines = report("a.docx", docx(body, numbering=numbering, styles=styles)).splitlines()
    labels = ["1.", "  1a)", "  1b)", "-", "2.", "  2a)", "7.", "8.", "", "[1]", "  I.", "[2]"]
    assert [line[:-1].rstrip() for line in lines if line] == labels


def test_merged_cells_are_repeated(source):
    rows = [
        cell("Zone") + cell("Adult") + cell("Child"),
        cell("North", '<w:vMerge w:val="restart"/>') + cell("$4") + cell("a|b"),
        cell("", "<w:vMerge/>") + cell("free", '<w:gridSpan w:val="2"/>'),
    ]
    text = source("a.docx", docx(f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>")).text
    assert text.splitlines()[::2] == ["| Zone | Adult | Child |", r"| North | $4 | a\|b |"]
    assert text.endswith("| North | free | free |")


def test_text_boxes_headers_and_symbols_are_read_once_and_a_chart_is_named(source, warned):
    box = f"<w:txbxContent>{paragraph('Boxed.')}</w:txbxContent>"
    drawing = (
        f"<w:r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent><chart/></w:r>"
    )
    body = paragraph(run("Take 5 ") + drawing + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g."))
    body += '<w:sectPr><w:headerReference r:id="rheader"/><w:footerReference r:id="rheader"/></w:sectPr>'
    data = docx(body, header=paragraph("Valid until May") + paragraph("Page 1"))
    assert source("a.docx", data).text == "Take 5 μg.\n\nBoxed.\n\nValid until May"
    assert warned[0].endswith("a.docx: its charts are not read")


def test_a_line_break_parts_entries_but_not_a_sentence(report):
    text = "<w:r><w:t>It leaves at</w:t><w:br/><w:t>noon.</w:t><w:br/><w:t>[1]</w:t><w:tab/><w:t>Fares</w:t></w:r>"
    assert report("a.docx", docx(paragraph(text))) == "It leaves at noon.\n\n[1] Fares"


def test_headings_and_details_in_any_language_of_word(source):
    styles = '<w:style w:styleId="Titel"><w:name w:val="Title"/></w:style>'
    styles += '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
    body = paragraph("Fähren", '<w:pStyle w:val="Titel"/>') + paragraph("Preise", '<w:pStyle w:val="berschrift2"/>')
    core = "<title>Document1</title><creator>Pia Lind</creator><created>2019-05-01T10:00:00Z</created>"
    read = source("a.docx", docx(body, core, styles=styles))
    assert (read.text, read.title, read.author, read.year) == ("# Fähren\n\n## Preise", "Fähren", "Pia Lind", "2019")
