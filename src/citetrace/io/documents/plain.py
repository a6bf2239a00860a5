"""Find what a text or Markdown file says of itself. Its text stays as it is, so offsets point into the file."""

import re

from citetrace.io.documents.details import Document

_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n(.{0,4000}?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"(?m)^(\w+):(.*(?:\n[ \t]*- .*)*)")
# A heading, or a line that stands alone above the rest and is no sentence.
_TITLE = re.compile(
    r"\s*(?:#[ \xa0]+(.{1,200}?)[ #]*(?:\n|\Z)"
    r"|(?:\*\*)?(\w.{0,100}?[^\s.!,:;。！])(?:\*\*)?[ \t]*\n(?:[=-]{3,}|[ \t]*)\n\s*\S)"
)
# Outside code: a long line that stops in mid-sentence, before one that is no item, row or reference.
_WRAP = re.compile(
    r"(?m)^(?P<fence>```|~~~)(?s:.*?)(?:^(?P=fence)|\Z)"
    r"|^(?P<line>(?![#|])[^\n]{55,160}(?<![.!?:;|\]\s]))\n(?= {0,4}(?:[^\W\d_]|[($]|\d+(?![\d.)])|\[[\d, ]+\][.,;]))"
)


def unwrapped(text: str) -> str:
    """Join the lines of a report that was wrapped at a margin, since a line break ends a claim."""
    return _WRAP.sub(lambda found: f"{found['line']} " if found["line"] else found[0], text)


def plain_document(text: str) -> Document:
    """Take details from the front matter, and else a title from the first line."""
    front = _FRONT_MATTER.match(text)
    fields = {name.lower(): _value(value) for name, value in _FIELD.findall(front[1] if front else "")}
    first = _TITLE.match(text, front.end() if front else 0)

    def given(*names: str) -> list[str]:
        return [fields[name] for name in names if name in fields]

    return Document(
        text,
        titles=[*given("title"), *([first[1] or first[2]] if first else [])],
        authors=given("author", "authors"),
        dates=given("year", "date", "published"),
        url=next((url for url in given("url", "canonical_url", "source") if re.match("https?://", url)), ""),
    )


def _value(written: str) -> str:
    """Read a YAML string, or join a list of them."""
    written = written.strip()
    is_list = written.startswith("[") and written.endswith("]")
    items = re.findall(r"\"[^\"]*\"|[^,\s][^,]*", written[1:-1]) if is_list else re.split(r"(?m)^\s*- ", written)
    return "; ".join(item for one in items if (item := one.strip().removeprefix("name: ").strip("\"'>|")))
