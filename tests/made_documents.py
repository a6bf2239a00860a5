"""Small PDF and Word files, made from their parts."""

import io
import zipfile

from documents import drawn, pdf

__all__ = ["PICTURE", "column", "docx", "drawn", "paragraph", "pdf", "run"]

PICTURE = b"q 612 0 0 792 0 0 cm BI/W 1/H 1/BPC 8/CS/G ID \x80 EI Q\n"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_NAMESPACES = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{_RELATIONS}"'


def column(lines, x=72, y=100, size=10):
    return b"".join(drawn(line, x, y + 1.2 * size * at, size) for at, line in enumerate(lines) if line)


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, style=""):
    return f"<w:p><w:pPr>{style}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def docx(body, core="", **parts):
    """A part is related by the id "r" + its name, and a web address by the id "link"."""
    related = "".join(f'<Relationship Id="r{name}" Type="{_RELATIONS}/{name}" Target="{name}.xml"/>' for name in parts)
    related += f'<Relationship Id="link" Type="{_RELATIONS}/hyperlink" Target="https://example.org/a (b)"/>'
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", f"<w:document {_NAMESPACES}><w:body>{body}</w:body></w:document>")
        file.writestr("word/_rels/document.xml.rels", f"<Relationships>{related}</Relationships>")
        file.writestr("docProps/core.xml", f"<coreProperties>{core}</coreProperties>")
        for name, content in parts.items():
            file.writestr(f"word/{name}.xml", f"<w:{name} {_NAMESPACES}>{content}</w:{name}>")
    return data.getvalue()
