"""Print the Python reference, `docs/python.md`, from the docstrings of `citetrace.__all__`."""

import inspect
import re
from collections.abc import Iterator

from pydantic import BaseModel

import citetrace

INTRODUCTION = """# Python reference

`make reference` writes this page from the docstrings. Import each name from `citetrace`; submodules are not public.
[Formats](formats.md) describes the fields of results and traces."""


def entry(heading: str, name: str, value: object) -> Iterator[str]:
    """Yield the paragraphs for one class, function or property. Its `Args:` become a list."""
    yield f"{heading} {name}"
    if callable(value) and not (inspect.isclass(value) and issubclass(value, BaseModel | Exception)):
        parameters = [one for one in inspect.signature(value).parameters.values() if one.name != "self"]
        bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
        yield f"`{name}{bare}`"
    text = re.sub(r"\n {8}", " ", inspect.getdoc(value) or "")
    yield re.sub(r"^ {4}(\w+):", r"- `\1`:", text.replace("Args:\n", ""), flags=re.MULTILINE)


def reference() -> str:
    """Describe each public name, and each method and property that citetrace gives it."""
    parts = [INTRODUCTION]
    for name in citetrace.__all__:
        value = getattr(citetrace, name)
        parts += entry("##", name, value)
        own = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("citetrace")]
        for member in dict.fromkeys(member for base in own for member in vars(base)):
            if not member.startswith(("_", "model_")):
                parts += entry("###", f"{name}.{member}", getattr(value, member))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
