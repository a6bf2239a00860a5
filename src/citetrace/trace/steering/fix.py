"""`Fix`: an intervention that can be saved, loaded and applied."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from citetrace.errors import CitetraceError
from citetrace.io.stored import as_stored, read_json, write_atomically
from citetrace.model.edits import Edit, Gate, editing
from citetrace.model.loading import StockModel
from citetrace.model.transformer import Transformer
from citetrace.model.weights import identity
from citetrace.trace.steering.report import FixReport, tensors_path

_PARTS = ("directions", "heads", "blocking", "adapters")
_TENSOR_NAME = re.compile(rf"({'|'.join(_PARTS)}|gate)\.(\d{{1,4}})")


class Fix:
    """An intervention that mends one kind of error in one model. `steer` makes it, and `Fix.load` reads it."""

    def __init__(self, report: FixReport, edit: Edit) -> None:
        self._edit, self._content = edit, safetensors.torch.save(_named(edit))
        self._report = report.model_copy(update={"sha256": _hash(self._content)})

    @property
    def model(self) -> str:
        """The name of the model that it was made for."""
        return self._report.model.name

    @property
    def helps(self) -> bool:
        """Whether any trial mended held-out errors within the limits on harm. If not, there is nothing to apply."""
        return self._report.chosen is not None

    @property
    def report(self) -> FixReport:
        """What was tried and chosen, with the figures on held-out examples: the fields of the JSON file."""
        return self._report

    @contextmanager
    def applied(self, model: StockModel | Transformer) -> Iterator[None]:
        """Apply the fix to a transformers model for the length of a `with` statement; the model is unchanged after.

        It acts on every call in every thread. A key-value cache is valid only on the side where it was made.
        """
        stock = model.stock if isinstance(model, Transformer) else model
        if not isinstance(stock, nn.Module) or not hasattr(stock, "config"):
            raise CitetraceError(f"a fix is applied to a loaded transformers model, not to a {type(model).__name__}")
        if not self.helps:
            raise CitetraceError("this fix holds nothing to apply: no trial helped within the limits on harm")
        if identity(stock) != self._report.model.weights:
            name = model.name if isinstance(model, Transformer) else stock.name_or_path
            other = name if name and name != self.model else "this model"
            raise CitetraceError(
                f"this fix was made for {self.model}, and {other} has other weights; learn one for it with `steer`"
            )
        with model.edited(self._edit) if isinstance(model, Transformer) else editing(model, self._edit):
            yield

    def to_json(self) -> str:
        """Serialise what was tried and chosen, without the tensors."""
        return self._report.model_dump_json()

    def save(self, path: str | Path) -> None:
        """Write a JSON file, and beside it the tensors, under the same name ending in .safetensors."""
        path, tensors = Path(path), tensors_path(Path(path))
        report = self._report.model_copy(update={"tensors": tensors.name})
        write_atomically(tensors, self._content)
        write_atomically(path, f"{report.model_dump_json(indent=1)}\n".encode())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` or `citetrace steer` wrote."""
        path = Path(path)
        report = as_stored(read_json(path, "a fix"), FixReport, path, "a fix")
        if not report.tensors:
            raise CitetraceError(f"{path}: this is only the report of a fix; `steer -o FILE` writes the fix itself")
        # The two files may have been renamed together.
        files = [file for file in (path.parent / Path(report.tensors).name, tensors_path(path)) if file.is_file()]
        if not files:
            raise CitetraceError(f"{path}: its tensors, {report.tensors}, are not in the same folder")
        content = next((data for data in map(Path.read_bytes, files) if _hash(data) == report.sha256), None)
        try:
            edit = None if content is None else _edit(safetensors.torch.load(content))
        except SafetensorError:
            edit = None
        if edit is None:
            raise CitetraceError(f"{files[0]}: damaged, or not the tensors that were saved with {path.name}")
        return cls(report, edit)

    def __str__(self) -> str:
        return self._report.summary

    def __repr__(self) -> str:
        return f"<Fix for {self.model}: {self}>"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _named(edit: Edit) -> dict[str, Tensor]:
    named = {f"{part}.{layer}": tensor for part in _PARTS for layer, tensor in getattr(edit, part).items()}
    named |= {f"gate.{edit.gate.layer}": edit.gate.probe} if edit.gate else {}
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in named.items()}


def _edit(named: dict[str, Tensor]) -> Edit | None:
    parts: dict[str, dict[int, Tensor]] = {part: {} for part in (*_PARTS, "gate")}
    for name, tensor in named.items():
        if not (match := _TENSOR_NAME.fullmatch(name)):
            return None
        parts[match[1]][int(match[2])] = tensor
    gate = next((Gate(layer, probe) for layer, probe in parts.pop("gate").items()), None)
    return Edit(**parts, gate=gate)
