"""A file that queries seldom read is kept compressed, as NAME.packed, and unpacked when it is needed.

It is cut into pieces. In each, the first bytes of all the numbers come together, then the second, and so on, as
those are alike; and zstd compresses that. After the pieces come a JSON footer, its length, and a CRC of all that.
"""

import json
import mmap
import zlib
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from tasteflow.kernels import paging
from tasteflow.store.files import at_once

PACKED = ".packed"

_PIECE = 1 << 22
_NUMBER = 4


def pack(source: Path, target: Path, width: int, sha256: str) -> None:
    """`width` is the bytes in each number, and `sha256` the source's checksum."""
    import pyarrow as pa

    codec, lengths, crc = pa.Codec("zstd", 1), [], 0
    with source.open("rb") as plain, target.open("wb") as packed:
        while piece := plain.read(_PIECE):
            planes = np.frombuffer(piece, np.uint8).reshape(-1, width).T
            # Each plane alone, so that it gets a code of its own.
            for compressed in map(codec.compress, map(np.ascontiguousarray, planes)):
                lengths.append(packed.write(compressed))
                crc = zlib.crc32(compressed, crc)
        footer = {"size": plain.tell(), "piece": _PIECE, "width": width, "lengths": lengths}
        tail = json.dumps(footer | {"sha256": sha256}).encode()
        tail += len(tail).to_bytes(_NUMBER)
        packed.write(tail + zlib.crc32(tail, crc).to_bytes(_NUMBER))


def is_intact(packed: mmap.mmap, sha256: str) -> bool:
    whole = zlib.crc32(memoryview(packed)[:-_NUMBER]).to_bytes(_NUMBER) == packed[-_NUMBER:]
    return whole and len(packed) > 2 * _NUMBER and _footer(packed)["sha256"] == sha256


def unpack(packed: mmap.mmap) -> memoryview:
    import pyarrow as pa

    footer = _footer(packed)
    whole, width, piece = paging.zeros(footer["size"], np.uint8), footer["width"], footer["piece"]
    ends = [0, *accumulate(footer["lengths"])]

    def unpack_piece(number: int) -> None:
        planes = whole[number * piece : (number + 1) * piece].reshape(-1, width).T
        for at, plane in enumerate(planes, number * width):
            compressed = memoryview(packed)[ends[at] : ends[at + 1]]
            plane[:] = np.frombuffer(pa.decompress(compressed, len(plane), "zstd"), np.uint8)

    at_once(unpack_piece, range(len(footer["lengths"]) // width))
    return whole.data


def _footer(packed: mmap.mmap) -> Any:
    end = len(packed) - 2 * _NUMBER
    return json.loads(packed[end - int.from_bytes(packed[end : end + _NUMBER]) : end])
