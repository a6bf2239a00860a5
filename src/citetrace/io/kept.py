"""Pick the user's own fields from a record, for its result to carry under `meta`."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, overload

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from citetrace.errors import CitetraceError
from citetrace.io.cells import from_cell
from citetrace.io.fields import get, plain_name, present
from citetrace.io.records import Failure, KeptRecord, Record, as_id
from citetrace.io.shapes import Assembled, Layout, unwrapped

_DEEPEST = 50
_NAMES_SHOWN = 12


def kept_keys(keys: str | Iterable[str]) -> tuple[str, ...]:
    """Validate the keys to keep, and drop repeats."""
    keys = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
    if bad := [key for key in keys if not isinstance(key, str) or not key.strip() or _valid(key) != key]:
        raise CitetraceError(f"a key to keep is a field's name, as in 'model' or 'user.plan'; not {bad[0]!r}")
    return tuple(dict.fromkeys(keys))


@overload
def with_kept(read: Record, data: Any, keys: Sequence[str], layout: Layout) -> KeptRecord: ...
@overload
def with_kept(read: Failure, data: Any, keys: Sequence[str], layout: Layout) -> Failure: ...
def with_kept(read: Record | Failure, data: Any, keys: Sequence[str], layout: Layout) -> KeptRecord | Failure:
    """Give a record, or its failure, the values that `data` has under `keys`. A missing one is None."""
    holders = [data, data.own if isinstance(data, Assembled) else unwrapped(data)]
    if layout.library and (key := get(data, "source_id")) is not None:
        holders.append(layout.library.entry(as_id(key)))
    if isinstance(read, Record):
        holders.append(vars(read))  # for "question", under whatever name the log has it
    meta = {key: _as_json(_first(_value_at(holder, key) for holder in holders)) for key in keys}
    if isinstance(read, Failure):
        return read.model_copy(update={"meta": meta})
    return KeptRecord.model_construct(**{name: getattr(read, name) for name in Record.model_fields}, meta=meta)


def still_missing(keys: Iterable[str], read: object) -> list[str]:
    """List the keys for which this record, result or failure has no value either."""
    meta = getattr(read, "meta", None) or {}
    return [key for key in keys if meta.get(key) is None]


def missing_message(key: str, example: Any = None) -> str:
    """Say that no record has a key, and name the likeliest or the first keys of an `example`."""
    names = list(_paths(example.own if isinstance(example, Assembled) else example))
    if close := get_close_matches(key, names, 1) or [name for name in names if name.endswith(f".{key}")]:
        hint = f"; is it {close[0]!r}?" * (close[0] != key)
    else:
        hint = f"; the first has {', '.join(map(repr, names[:_NAMES_SHOWN]))}" * bool(names)
    return f"no record has a value to keep under {key!r}{hint}"


def _paths(data: Any) -> Iterator[str]:
    fields = data.items() if isinstance(data, Mapping) else ()
    yield from (str(name) for name, _ in fields)
    yield from (f"{name}.{inner}" for name, value in fields if isinstance(value, Mapping) for inner in value)


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _value_at(holder: Any, path: str) -> Any:
    """Follow a path with dots. A name may itself have dots, as a flattened table's does, so the longest goes first."""
    with suppress(CitetraceError):
        holder = from_cell(holder, path)
    if isinstance(holder, list) and holder and all(type(pair) is tuple and len(pair) == 2 for pair in holder):
        holder = {str(name): value for name, value in holder}  # a map in Parquet
    cuts = [at for at in reversed(range(len(path))) if path[at] == "."]
    inner = ((_member(holder, path[:at]), path[at + 1 :]) for at in cuts)
    whole = _member(holder, path)
    found = whole if whole is not None else _first(_value_at(one, rest) for one, rest in inner if one is not None)
    if found is None and isinstance(holder, Mapping):  # all that was flattened under this name
        below = (name for name in holder if isinstance(name, str) and name.startswith(f"{path}."))
        return present({name[len(path) + 1 :]: holder[name] for name in below}) or None
    return found


def _member(holder: Any, name: str) -> Any:
    if isinstance(holder, list | tuple):
        return holder[int(name)] if name.isdecimal() and len(name) < 10 and int(name) < len(holder) else None
    return None if isinstance(holder, int | float) else get(holder, name, plain_name(name), name.casefold())


def _as_json(value: Any, depth: int = 0) -> JsonValue:
    """Convert a value to what JSON can hold: NaN is null, a date is in ISO form, and an unknown object is text."""
    if callable(getattr(value, "tolist", None)):  # NumPy's arrays and numbers
        value = value.tolist()
    if isinstance(value, str):
        return _valid(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or type(value) in (bool, int):
        return value  # type: ignore[no-any-return]
    if depth >= _DEEPEST:
        return _valid(str(value))
    if isinstance(value, Mapping):
        return {_valid(str(name)): _as_json(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(inner, depth + 1) for inner in value]
    try:
        return _as_json(to_jsonable_python(value, fallback=str), depth + 1)
    except (TypeError, ValueError):  # bytes that are not text
        return _valid(str(value))


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
