"""Labelled arrays, stored as a NumPy archive that needs no pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Arrays:
    """Arrays by name, with the names of their axes. An array named after an axis labels that axis."""

    values: Mapping[str, NDArray[Any]]
    axes: Mapping[str, tuple[str, ...]]
    about: Mapping[str, Any]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.values[name]

    def save(self, file: str | Path | BinaryIO) -> None:
        header = {"format_version": FORMAT_VERSION, "axes": self.axes, **self.about}
        np.savez_compressed(file, allow_pickle=False, header=json.dumps(header), **self.values)
