"""Find where a retrieved document comes from: its address, file, author, year and page."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from citetrace.io.fields import get, get_text, items, plain_name, present

# In each row, the first key that a document has wins.
_URL = ("url", "uri", "link", "href", "source_url", "source_uri", "web_url")
_FILE = ("file", "file_name", "filename", "file_path", "filepath", "path", "document_name", "sourcefile")
_AUTHOR = ("author", "authors")
_YEAR = ("year", "publication_year")
# Not the day on which a file was made or fetched, which would give a citation's year to the wrong source.
_DATE = ("published", "published_date", "published_at", "publication_date", "publish_date", "date")
_PAGE = ("page_number", "page_num", "page_no", "x_amz_bedrock_kb_document_page_number")
_KEYS = (*_URL, *_FILE, *_AUTHOR, *_YEAR, *_DATE, *_PAGE, "page", "page_label", "source", "location", "loc")

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]{1,20}://|www\.", re.IGNORECASE)
_HAS_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{0,7}\Z", re.IGNORECASE)
_IN_A_DATE = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)")
_WHOLE = re.compile(r"([0-9]{1,9})(?:\.0)?")


def origin_of(document: Any, metadata: Any = None, *, first_page: int = 1) -> dict[str, Any]:
    """Give the fields of a `Source` that say where it is from. The metadata's `page` counts from `first_page`."""
    return _origin(metadata, first_page) | _origin(document, 1)


def _origin(holder: Any, first_page: int) -> dict[str, Any]:
    if isinstance(holder, Mapping):
        fields = {name: one for key, one in holder.items() if (name := plain_name(key)) in _KEYS and one is not None}
    else:
        fields = {} if holder is None else present({name: get(holder, name) for name in _KEYS})
    if not fields:
        return {}
    fields = {name: str(one) if isinstance(one, PurePath) else one for name, one in fields.items()}
    url, file = _first_text(fields, _URL) or _location(fields.get("location")), _first_text(fields, _FILE)
    if source := get_text(fields, "source"):  # an address, a path or only a label
        if _ADDRESS.match(source):
            url = url or source
        elif _HAS_SUFFIX.search(source[-9:]):
            file = file or source
    if url and not file and "url" not in fields and url.startswith(("s3://", "gs://")):
        file = url.split("/", 3)[-1]
    page = _page(fields, first_page)
    return present({"url": url, "file": file, "author": _author(fields), "year": _year(fields), "page": page})


def _first_text(fields: dict[str, Any], names: tuple[str, ...]) -> str | None:
    return next((text for name in names if isinstance(text := fields.get(name), str) and text), None)


def _location(location: Any) -> str | None:
    """Bedrock keeps the address under a key for the kind of store, such as `s3Location`."""
    stores = location.values() if isinstance(location, Mapping) else []
    return next((address for store in stores if (address := get_text(store, "uri", "url"))), None)


def _author(fields: dict[str, Any]) -> str | None:
    given = get(fields, *_AUTHOR)
    names = (one if isinstance(one, str) else get_text(one, "name", "family") for one in items(given) or [given])
    return "; ".join(filter(None, names)) or None


def _year(fields: dict[str, Any]) -> Any:
    if isinstance(year := get(fields, *_YEAR), str | int | float) and year == year and year:  # pandas' gap is NaN
        return year
    found = _IN_A_DATE.search(str(get(fields, *_DATE) or "")[:100])
    return found[0] if found else None


def _page(fields: dict[str, Any], first_page: int) -> int | None:
    counted = [
        (get(fields, *_PAGE), 1),
        (fields.get("page"), first_page),
        (get(fields.get("loc"), "page_number"), 1),  # LangChain.js
        (fields.get("page_label"), 1),  # all that LlamaIndex keeps
    ]
    for value, first in counted:
        if value is not None and (whole := _WHOLE.fullmatch(str(value))):
            return int(whole[1]) + 1 - first or None
    return None
