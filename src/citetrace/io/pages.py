"""Fill the Jinja templates that lie in each part's `templates` folder."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render(template: str, /, shared: dict[str, Any] | None = None, **context: Any) -> str:
    """Fill a template, escaping all text. The macros that it imports see only the `shared` names."""
    return _environment().get_template(template, globals=shared).render(context)


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(sorted(Path(__file__).parent.parent.glob("**/templates")))
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
