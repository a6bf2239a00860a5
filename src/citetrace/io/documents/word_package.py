"""Open the zipped XML parts of a Word document. Tags and attributes lose their namespaces, which vary."""

import io
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element, ParseError, iterparse

from citetrace.errors import CitetraceError
from citetrace.io.records import Limits

_OLE = b"\xd0\xcf\x11\xe0"
_DEEPEST = 200
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, ParseError, EOFError, OSError, LookupError, OverflowError)


class Package:
    """A document's parts. None is read from outside the file."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        if data.startswith(_OLE):
            if "EncryptedPackage".encode("utf-16-le") in data:
                raise CitetraceError("it is encrypted; save a copy without the password")
            raise CitetraceError("it is in Word's old format; save it as DOCX")
        with _naming_damage():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        # zipfile stops at the size that a part declares.
        limits.require("unpacked", sum(part.file_size for part in self._zip.infolist()))
        self._names = {name.replace("\\", "/").lower(): name for name in self._zip.namelist()}

    def related(self, part: str) -> dict[str, str]:
        """Give the targets of a part's relationships: by id as written, and by kind as the name of a part."""
        folder, name = posixpath.split(part)
        targets = {}
        for one in self.elements(posixpath.join(folder, "_rels", f"{name}.rels")):
            targets[one.get("Id", "")] = target = one.get("Target", "")
            kind = one.get("Type", "").rpartition("/")[2]
            targets[kind] = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
        return targets

    def has(self, part: str) -> bool:
        """Tell whether the file holds a part."""
        return part.lower() in self._names

    def elements(self, part: str, depth: int = 1) -> Iterator[Element]:
        """Yield a part's elements at one depth, holding only one in memory. A missing part has none."""
        if not self.has(part):
            return
        parents: list[Element] = []
        with _naming_damage(), self._zip.open(self._names[part.lower()]) as stream:
            for event, element in iterparse(stream, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    if len(parents) > _DEEPEST:
                        raise CitetraceError(f"its elements are nested more than {_DEEPEST} deep")
                    continue
                parents.pop()
                element.tag = element.tag.rpartition("}")[2]
                element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
                if len(parents) == depth:
                    yield element
                    parents[-1].remove(element)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except CitetraceError:
        raise
    except (*_DAMAGE, ValueError, RuntimeError):
        raise CitetraceError("it is damaged, or not a Word document") from None


def value(element: Element | None, path: str) -> str | None:
    """Give the value of a setting, which is "on" if it is there without one."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "on")


def is_on(setting: str | None) -> bool:
    """Read a setting that is on or off."""
    return setting not in (None, "0", "false", "off")


def whole(setting: str | None, default: int) -> int:
    """Read a setting that is a whole number."""
    return int(setting) if setting and setting.isdecimal() and len(setting) < 10 else default
