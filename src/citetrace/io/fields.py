"""Read a field of a dict or of an SDK's object, however its name is spelled."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_WORD_BREAK = re.compile(r"[\s-]+|(?<=[a-z])(?=[A-Z])")
_LONGEST_NAME = 100


def plain_name(name: Any) -> str:
    """Normalise a field's name to snake case."""
    name = str(name)
    return _snake_case(name) if len(name) <= _LONGEST_NAME else _snake_case.__wrapped__(name)


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name.strip()).casefold()


def get(holder: Any, *names: str) -> Any:
    """Return the first of these keys or attributes that is present and not None. `Text` and `partIndex` count too."""
    if holder is None or isinstance(holder, str | list | tuple):
        return None
    is_mapping = type(holder) is dict or isinstance(holder, Mapping)
    for name in names:
        value = holder.get(name) if is_mapping else getattr(holder, name, None)
        if value is not None and not callable(value):
            return value
    if is_mapping and (found := {name: one for key, one in holder.items() if (name := plain_name(key)) in names}):
        return next((one for name in names if (one := found.get(name)) is not None and not callable(one)), None)
    return None


def get_text(holder: Any, *names: str) -> str | None:
    """Return the first of these fields if it holds text."""
    value = get(holder, *names)
    return value if isinstance(value, str) and value else None


def items(value: Any) -> list[Any]:
    """Return a list or tuple as a list, and anything else as an empty one."""
    return list(value) if isinstance(value, list | tuple) else []


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the fields that are None."""
    return {name: value for name, value in fields.items() if value is not None}
