"""Lists and objects that were written into a table's cells, by JSON, pandas or NumPy."""

import ast
import json
import re
import warnings
from typing import Any

from citetrace.errors import CitetraceError

_OPENS_A_LIST = re.compile(
    r"\s*(?:array\()?(?:[\[(]\s*(?:['\"{]|Document\(|np\.str_\(|-?[\d.]+\s*[,\s]\s*-?\d|\]\s*$|[\d.]+\]\s*$)|\{\s*['\"])"
)
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]+|\S""", re.DOTALL)


def from_cell(value: Any, field: str) -> Any:
    """Text that does not open like a list stays text. No code is run."""
    if not isinstance(value, str) or not _OPENS_A_LIST.match(value):
        return value
    try:
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            with warnings.catch_warnings(action="ignore"):
                return _literal(ast.parse(_with_commas(value), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if value.lstrip().startswith("("):  # prose may open with a quotation in parentheses
            return value
        raise CitetraceError(f"field '{field}' opens like a list, but is cut short or is not one") from None


def _with_commas(text: str) -> str:
    """NumPy prints a list without them, and Python would then join its strings into one."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if tokens and tokens[-1] not in "[({,:=" and token not in "])},:=(":
            tokens.append(",")
        tokens.append(token)
    return "".join(tokens)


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
