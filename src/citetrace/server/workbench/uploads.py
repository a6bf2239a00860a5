"""Take the files that are dropped on the page into a new, private folder, so that nothing outside it is opened.

An upload is a line of JSON that lists the files, and then their bytes, end to end.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field, ValidationError

from citetrace.errors import CitetraceError, describe
from citetrace.io.records import Frozen, Limits, Text
from citetrace.server.workbench.opening import Hints, Opened, Opener, is_document

_DEEPEST = 30
# Each could lead out of the folder on some system: a root or a step up, a separator, a drive, and a device.
_UNSAFE = re.compile(r"\A[. ]*\Z|[\\:\x00-\x1f]|\A(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))", re.IGNORECASE)


class _File(Frozen):
    name: Text  # with "/" between folders
    size: Annotated[int, Field(ge=0)]


class _Listing(Hints):
    files: Annotated[list[_File], Field(min_length=1)]


def read_upload(body: bytes, limits: Limits) -> Opened:
    """Read an upload. Its messages name each file as its user does."""
    line, _, content = body.partition(b"\n")
    try:
        listing = _Listing.model_validate_json(line)
    except ValidationError as error:
        raise CitetraceError(describe(error)) from None
    limits.require("sources", len(listing.files))
    if sum(one.size for one in listing.files) != len(content):
        raise CitetraceError("the upload does not hold the bytes that it lists")
    with TemporaryDirectory(prefix="citetrace-") as root:
        documents, tables = Path(root, "documents"), Path(root, "tables")

        def named(message: str) -> str:
            message = message.replace(f"{documents}{os.sep}", "").replace(f"{tables}{os.sep}", "")
            return message.replace(str(documents), "what was opened")

        try:
            paths = list(_written(listing.files, content, documents, tables))
            opener = Opener(listing, limits, documents)
            opened = opener.read([one for one in paths if one.parent == tables])
        except CitetraceError as error:
            raise CitetraceError(named(str(error))) from None
    warnings = dict.fromkeys([*opened.warnings, *opener.warnings])
    return opened.model_copy(update={"warnings": [named(one) for one in warnings]})


def _written(files: list[_File], content: bytes, documents: Path, tables: Path) -> Iterator[Path]:
    """Write each file. What lies in a folder counts as a document, as it does for the command."""
    done = 0
    for one in files:
        parts = [_UNSAFE.sub("_", part) for part in one.name.split("/")]
        if len(parts) > _DEEPEST:
            raise CitetraceError(f"a file lies more than {_DEEPEST} folders deep")
        path = (documents if len(parts) > 1 or is_document(Path(parts[0])) else tables).joinpath(*parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content[done : done + one.size])
        except OSError as error:
            cause = "two files have this name" if isinstance(error, FileExistsError) else error.strerror or "not stored"
            raise CitetraceError(f"{one.name[:100]}: {cause.lower()}") from None
        done += one.size
        yield path
