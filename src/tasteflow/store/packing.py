"""A file that queries seldom read is kept compressed, as NAME.packed, and unpacked when it is needed.

It is cut into pieces. In each, the first bytes of all the numbers come together, then the second, and so on, as
those are alike; and zstd compresses that. Whole numbers that mostly ascend, such as each row's items, are first
replaced by their differences. After the pieces come a JSON footer, its length, and a CRC of all that.
"""

import json
import mmap
import zlib
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from tasteflow.kernels import paging
from tasteflow.store.files import at_once

PACKED = ".packed"

_PIECE = 1 << 22
_NUMBER = 4
_MOSTLY = 0.75


def pack(source: Path, target: Path, dtype: np.dtype[Any], sha256: str) -> None:
    """`dtype` is that of the source's numbers, and `sha256` its checksum."""
    import pyarrow as pa

    width = dtype.itemsize if dtype.itemsize in (2, 4, 8) else 1
    codec, lengths, differenced, crc = pa.Codec("zstd", 1), [], [], 0
    with source.open("rb") as plain, target.open("wb") as packed:
        for number, piece in enumerate(iter(partial(plain.read, _PIECE), b"")):
            values = np.frombuffer(piece, f"<u{width}")
            if dtype.kind in "iu" and np.count_nonzero(values[1:] > values[:-1]) > _MOSTLY * len(values):
                values = np.diff(values, prepend=values.dtype.type(0))
                differenced.append(number)
            planes = values.view(np.uint8).reshape(-1, width).T
            # Each plane alone, so that it gets a code of its own.
            for compressed in map(codec.compress, map(np.ascontiguousarray, planes)):
                lengths.append(packed.write(compressed))
                crc = zlib.crc32(compressed, crc)
        footer = {"size": plain.tell(), "piece": _PIECE, "width": width, "lengths": lengths}
        tail = json.dumps(footer | {"differenced": differenced, "sha256": sha256}).encode()
        tail += len(tail).to_bytes(_NUMBER)
        packed.write(tail + zlib.crc32(tail, crc).to_bytes(_NUMBER))


def is_intact(packed: mmap.mmap, sha256: str) -> bool:
    whole = zlib.crc32(memoryview(packed)[:-_NUMBER]).to_bytes(_NUMBER) == packed[-_NUMBER:]
    return whole and len(packed) > 2 * _NUMBER and _footer(packed)["sha256"] == sha256


def unpack(packed: mmap.mmap) -> memoryview:
    import pyarrow as pa

    footer = _footer(packed)
    whole, width, piece = paging.zeros(footer["size"], np.uint8), footer["width"], footer["piece"]
    ends, differenced = [0, *accumulate(footer["lengths"])], set(footer.get("differenced", ()))  # format 4 has none

    def unpack_piece(number: int) -> None:
        own = whole[number * piece : (number + 1) * piece]
        for at, plane in enumerate(own.reshape(-1, width).T, number * width):
            compressed = memoryview(packed)[ends[at] : ends[at + 1]]
            plane[:] = np.frombuffer(pa.decompress(compressed, len(plane), "zstd"), np.uint8)
        if number in differenced:
            values = own.view(f"<u{width}")
            values.cumsum(dtype=values.dtype, out=values)

    at_once(unpack_piece, range(len(footer["lengths"]) // width))
    return whole.data


def _footer(packed: mmap.mmap) -> Any:
    end = len(packed) - 2 * _NUMBER
    return json.loads(packed[end - int.from_bytes(packed[end : end + _NUMBER]) : end])
