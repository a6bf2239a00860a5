"""Read a field from a dictionary or an object alike, so that no framework needs to be imported."""

from collections.abc import Mapping
from typing import Any


def get(holder: Any, *names: str) -> Any:
    """The first of these that is there and not None."""
    if isinstance(holder, str | list | tuple) or holder is None:
        return None
    for name in names:
        value = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        if value is not None and not callable(value):
            return value
    return None


def items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def as_id(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
