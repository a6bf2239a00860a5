"""Print the Python reference, `docs/python.md`, from the docstrings of the public names."""

import importlib
import inspect
import re
from collections.abc import Iterator

from pydantic import BaseModel

INTRODUCTION = """# Python reference

`make reference` writes this page from the docstrings. Import each name from `citetrace`; no submodule is
public but the two at the end. [Formats](formats.md) describes the fields of results and traces."""
MODULES = ("citetrace", "citetrace.testing", "citetrace.metrics")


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
    modules = map(importlib.import_module, MODULES)
    public = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    for path, value in public.items():
        name = path.removeprefix("citetrace.")
        parts += entry("##", name, value)
        own = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("citetrace")]
        for member in dict.fromkeys(member for base in own for member in vars(base)):
            if not member.startswith(("_", "model_")):
                parts += entry("###", f"{name}.{member}", getattr(value, member))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
