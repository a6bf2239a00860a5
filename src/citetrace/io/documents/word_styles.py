"""Work out what Word's styles and automatic numbering show."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from citetrace.io.documents.word_package import value, whole

_LEVELS = 9
_LONGEST_CHAIN = 20
_ROMAN = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


class Styles:
    """A document's styles, each of which may be based on another."""

    def __init__(self, elements: Iterable[Element]) -> None:
        self._by_id = {one.get("styleId", ""): one for one in elements if one.tag == "style"}

    def setting(self, element: Element, path: str) -> str | None:
        """Find a paragraph's or a run's setting, on itself or in its style."""
        holder: Element | None = element
        style = value(element, "pPr/pStyle" if element.tag == "p" else "rPr/rStyle")
        for _ in range(_LONGEST_CHAIN):
            if (found := value(holder, path)) is not None or (holder := self._by_id.get(style or "")) is None:
                return found
            style = value(holder, "basedOn")
        return None

    def name(self, paragraph: Element) -> str:
        """Give the name of a paragraph's style, which unlike its id is English in every language."""
        return (self.setting(paragraph, "name") or value(paragraph, "pPr/pStyle") or "").lower()

    def heading_level(self, paragraph: Element) -> int:
        """Give a heading's level, or 0."""
        if named := re.fullmatch(r"heading ?([1-9])|title", self.name(paragraph)):
            return int(named[1] or 1)
        return (whole(self.setting(paragraph, "pPr/outlineLvl"), _LEVELS) + 1) % (_LEVELS + 1)


class Numbering:
    """Counts numbered paragraphs as they come."""

    def __init__(self, elements: Iterable[Element], styles: Styles) -> None:
        found = list(elements)
        self._styles = styles
        self._lists = {one.get("numId"): one for one in found if one.tag == "num"}
        self._schemes = {one.get("abstractNumId"): one for one in found if one.tag == "abstractNum"}
        self._linked = {value(one, "styleLink"): one for one in self._schemes.values() if value(one, "styleLink")}
        self._counts: dict[Element, dict[int, int]] = {}  # lists with one scheme go on from each other
        self._started: set[tuple[Element, int]] = set()

    def label(self, paragraph: Element) -> str:
        """Count a paragraph, and give its indentation and its number or bullet; nothing if it is in no list."""
        listed = self._lists.get(self._styles.setting(paragraph, "pPr/numPr/numId") or "")
        scheme = self._schemes.get(value(listed, "abstractNumId") or "")
        if listed is None or scheme is None:
            return ""
        scheme = self._linked.get(value(scheme, "numStyleLink"), scheme)
        depth = min(whole(self._styles.setting(paragraph, "pPr/numPr/ilvl"), 0), _LEVELS - 1)

        def setting(level: int, name: str) -> str | None:
            own = value(listed, f"lvlOverride[@ilvl='{level}']/lvl/{name}")
            return own if own is not None else value(scheme, f"lvl[@ilvl='{level}']/{name}")

        counts = {level: count for level, count in self._counts.get(scheme, {}).items() if level <= depth}
        restart = value(listed, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if depth not in counts or (restart and (listed, depth) not in self._started):
            counts[depth] = whole(restart or setting(depth, "start"), 1) - 1
        counts[depth] += 1
        self._counts[scheme] = counts
        self._started.add((listed, depth))

        def number(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            return _written(counts.get(level, whole(setting(level, "start"), 1)), setting(level, "numFmt") or "")

        pattern = (setting(depth, "lvlText") or "")[:100].strip()
        label = pattern and ("-" if setting(depth, "numFmt") == "bullet" else re.sub("%([1-9])", number, pattern))
        return label and f"{'  ' * depth}{label} "


def _written(number: int, form: str) -> str:
    text = "" if form == "none" else f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter") and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and 0 < number < 4000:
        text = ""
        for worth, letters in _ROMAN:
            text, number = text + letters * (number // worth), number % worth
    return text.upper() if form.startswith("upper") else text
