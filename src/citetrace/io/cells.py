"""Take apart a field that holds several values in one text, as a table's cell must."""

import ast
import json
import re
import warnings
from itertools import pairwise
from typing import Any

from citetrace.errors import CitetraceError

_OPENS_A_LIST = re.compile(
    r"\s*+(?:array\()?(?:[\[(]\s*+"
    r"(?:['\"{]|Document\(|np\.str_\(|-?[\d.]++(?:\s*+,\s*+|\s++)-?\d|\]\s*$|[\d.]++\]\s*$)|\{\s*['\"])"
)
# An unclosed string runs to the end, so that no quote in it starts the search again.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\w.+-]+|\S""", re.DOTALL)
_NESTING = {"[": 1, "(": 1, "{": 1, "]": -1, ")": -1, "}": -1}

_WORDED_LABEL = re.compile(
    r"(?:^|\n)[ \t]*+\[?(?:passage|source|document)[ :\[]*+(\d++)(?:\]:?|:)[ \t]*", re.IGNORECASE
)
_BARE_LABEL = re.compile(r"(?:^|\n)[ \t]*+\[([0-9]{1,9})\](?!\()[:.]?[ \t]*")
_TABLE_RULE = re.compile(r"[ \t]*+\|?[ \t:]*+-++[ \t:]*+\|(?:[ \t:]*+-++[ \t:]*+\|?)*+\s*")
_PIPE = re.compile(r"\|")


def from_cell(value: Any, field: str) -> Any:
    """Parse a cell that holds a list as JSON, Python or NumPy prints it; leave other text alone. No code is run."""
    if not isinstance(value, str) or not _OPENS_A_LIST.match(value):
        return value
    try:
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            if _goes_on(tokens := _TOKEN.findall(value)):
                return value
            with warnings.catch_warnings(action="ignore"):
                return _literal(ast.parse(_with_commas(tokens), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if value.lstrip().startswith("("):  # prose may open with a quotation in parentheses
            return value
        raise CitetraceError(f"field '{field}' opens like a list, but is cut short or is not one") from None


def _goes_on(tokens: list[str]) -> bool:
    """Tell whether text follows the bracket that closes the first, as in "[1, 2] show that"."""
    depth = 0
    for number, token in enumerate(tokens, start=1):
        depth += (step := _NESTING.get(token, 0))
        if step < 0 and not depth:
            # A list in which a quote is not escaped may close early too, but it still ends as one.
            return number < len(tokens) and not (tokens[1][0] in "'\"" and tokens[-1].endswith(("']", '"]')))
    return False


def _with_commas(tokens: list[str]) -> str:
    """Add the commas that NumPy leaves out; without them, Python would join a list's strings into one."""
    written: list[str] = []
    for token in tokens:
        if written and written[-1] not in "[({,:=" and token not in "])},:=(":
            written.append(",")
        written.append(token)
    return "".join(written)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return {_literal(key): _literal(value) for key, value in zip(node.keys, node.values, strict=True) if key}
    if isinstance(node, ast.Call):  # array([...]), np.str_("...") or Document(page_content="...")
        return _literal(node.args[0]) if node.args else {word.arg: _literal(word.value) for word in node.keywords}
    if isinstance(node, ast.Name) and node.id == "nan":
        return None
    if (value := ast.literal_eval(node)) is Ellipsis:
        raise ValueError("items were left out")
    return value


def split_labelled(text: str, field: str) -> list[dict[str, Any]] | str:
    """Split passages that were joined into one text, each on a new line under a label such as "[1]" or "passage 1:"."""
    is_bare = bool(_BARE_LABEL.match(text.lstrip()))
    before, *parts = (_BARE_LABEL if is_bare else _WORDED_LABEL).split(text.lstrip())
    numbers = [int(number[:20]) for number in parts[::2]]
    # One label is most often the source's own text, except in RAGTruth, which numbers even a lone passage.
    if before or not numbers or (len(numbers) == 1 and (is_bare or field == "sources" or numbers != [1])):
        return text
    distinct = sorted(set(numbers))
    if numbers == distinct or len(numbers) == len(distinct) == distinct[-1] - distinct[0] + 1:
        return [{"id": str(number), "text": body.strip()} for number, body in zip(numbers, parts[1::2], strict=True)]
    if is_bare:  # a passage may hold a list of references
        raise CitetraceError(
            f"field '{field}': the numbers that open its lines repeat or are out of order; give a list"
        )
    return text


def split_piped(text: str) -> list[str]:
    """Split passages that DeepEval joined with "|". It escapes none, so those of tables and "A | B" are left alone."""
    in_tables = _pipes_of_tables(text)
    pipes = [pipe.start() for pipe in _PIPE.finditer(text) if pipe.start() not in in_tables]
    tight = [at for at in pipes if text[max(at - 1, 0) : at + 2] != " | "]
    cuts = [-1, *(tight or pipes), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)] if pipes else [text]


def _pipes_of_tables(text: str) -> set[int]:
    """Each row of a Markdown table has as many pipes as its rule. One more, at either end of the table, joins."""
    found: set[int] = set()
    above: list[int] = []
    at = width = 0
    for line in text.split("\n"):
        pipes = [at + pipe.start() for pipe in _PIPE.finditer(line)]
        if _TABLE_RULE.fullmatch(line):
            width = len(pipes)
            found.update(above[-width:])
        if width and len(pipes) >= width:
            found.update(pipes[:width])
        width = width if len(pipes) == width else 0
        above, at = pipes, at + len(line) + 1
    return found
