"""An artifact's files on this machine: written by a stage, and mapped by whatever reads them."""

import hashlib
import json
import mmap
import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, frozen
from tasteflow.kernels.paging import map_file
from tasteflow.store import packing
from tasteflow.store.files import at_once, file_stamp, is_marked

Records = Mapping[str, Mapping[str, Any]]
"""By file: its `sha256` and its `stamp`."""

_LONGEST_HEADER = 4096


class DamagedArtifact(InputError):
    def __init__(self, where: object) -> None:
        super().__init__(f"{where} is missing or damaged. Train again on the same data to rebuild it.")


class Contents:
    """The files are mapped at once, so that they outlive their deletion, and are checked when read."""

    def __init__(self, path: Path, files: Records) -> None:
        self._path, self._files = path, files
        self._maps: dict[str, mmap.mmap] = {}
        self._packed: set[str] = set()
        self._unchecked: set[str] = set()
        self._unpacked: dict[str, memoryview] = {}
        for name in files:
            try:
                try:
                    self._map(name, "")
                except FileNotFoundError:  # a packed file appears before the plain one goes
                    self._map(name, packing.PACKED)
                    self._packed.add(name)
            except FileNotFoundError, ValueError:
                raise DamagedArtifact(path / name) from None

    def _map(self, name: str, ending: str) -> None:
        with (self._path / (name + ending)).open("rb") as file:
            self._maps[name] = map_file(file)
            status, record = os.fstat(file.fileno()), self._files[name]
        if ending or not (file_stamp(status) == record["stamp"] or is_marked(status, record["sha256"])):
            self._unchecked.add(name)

    def verify(self) -> None:
        for name in self._files:
            self._check(name)

    def _check(self, name: str) -> None:
        if name in self._unchecked:
            mapped, sha256 = self._maps[name], self._files[name]["sha256"]
            if name in self._packed:
                intact = packing.is_intact(mapped, sha256)
            else:
                intact = hashlib.sha256(mapped).hexdigest() == sha256
            if not intact:
                raise DamagedArtifact(self._path / name)
            self._unchecked.discard(name)

    def read(self, name: str) -> memoryview:
        self._check(name)
        if name in self._packed and name not in self._unpacked:
            self._unpacked[name] = packing.unpack(self._maps[name])
        return self._unpacked.get(name) or memoryview(self._maps[name])

    def json(self, name: str) -> Any:
        return json.loads(bytes(self.read(f"{name}.json")))

    def array(self, name: str) -> NDArray[Any]:
        mapped = self.read(f"{name}.npy")
        header = BytesIO(mapped[:_LONGEST_HEADER])
        try:
            np.lib.format.read_magic(header)
            shape, _, dtype = np.lib.format.read_array_header_1_0(header)
        except ValueError, TokenError:
            raise DamagedArtifact(self._path / f"{name}.npy") from None
        return frozen(np.frombuffer(mapped, dtype, offset=header.tell()).reshape(shape))

    def arrays(self, part: str = "") -> Arrays:
        """Every array directly in a subfolder, or at the top."""
        paths = [Path(name) for name in self._maps if name.endswith(".npy")]
        return {path.stem: self.array(path.with_suffix("").as_posix()) for path in paths if path.parent == Path(part)}


def save_arrays(folder: Path, arrays: Arrays) -> None:
    folder.mkdir(parents=True, exist_ok=True)

    def save(name: str) -> None:
        # Not np.save, which leaves a short file and no error if the disk fills on its last write.
        whole = np.ascontiguousarray(arrays[name])
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(whole))
            file.write(whole.reshape(-1).view(np.uint8).data)

    at_once(save, arrays)
