"""Store arrays without pickles: labelled ones as a NumPy archive, plain ones as safetensors."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from citetrace.io.stored import write_atomically

FORMAT_VERSION = 1

Array = NDArray[np.float32]


@dataclass(frozen=True)
class Arrays:
    """Arrays by name, with the names of their axes. An array named after an axis labels that axis."""

    values: Mapping[str, NDArray[Any]]
    axes: Mapping[str, tuple[str, ...]]
    about: Mapping[str, Any]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.values[name]

    def save(self, file: str | Path | BinaryIO) -> None:
        """Write a compressed .npz file, with the axes and `about` in its JSON `header`."""
        header = {"format_version": FORMAT_VERSION, "axes": self.axes, **self.about}
        np.savez_compressed(file, allow_pickle=False, header=json.dumps(header), **self.values)


def save_arrays(path: Path, arrays: dict[str, NDArray[Any]], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically."""
    write_atomically(path, save(arrays, metadata))


def load_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """Read a safetensors file; return None if it is missing or damaged."""
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        return None
