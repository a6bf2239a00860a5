"""The one error that callers need to catch."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from pydantic import ValidationError


class CitetraceError(ValueError):
    """Bad input or usage. The message is short and meant for the user."""


class DeviceMemoryError(CitetraceError):
    """Not the input's fault, so it may be worth another try."""


def require(module: str, purpose: str, *, extra: str) -> Any:
    """Import an optional dependency."""
    try:
        return import_module(module)
    except ImportError:
        raise CitetraceError(f"{purpose} needs an extra: pip install 'citetrace[{extra}]'") from None
    except OSError as error:  # LightGBM, where the system lacks OpenMP
        raise CitetraceError(f"{purpose} cannot be loaded: {error}") from None


def describe(error: ValidationError) -> str:
    """Turn a pydantic error into one short line."""
    return describe_problems(error.errors())


def describe_problems(found: Sequence[Mapping[str, Any]]) -> str:
    """Name the fields that failed validation, without quoting the user's data."""
    problems = []
    for problem in found[:3]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        field = field.removeprefix(".")
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            problems.append(f"missing field '{field}'")
        else:
            problems.append(f"field '{field}': {cause[0].lower()}{cause[1:]}" if field else cause)
    return "; ".join(problems)
