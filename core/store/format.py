"""The layout of a results file. Any change to it needs a new ``VERSION`` and a migration."""

import json
import struct
import zlib
from typing import Any

import numpy as np

from core.poses import Poses

VERSION = 1
APPLICATION_ID = int.from_bytes(b"APos")

SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS frames (
    frame INTEGER PRIMARY KEY, time_s REAL NOT NULL, people BLOB NOT NULL, crc INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS documents (
    name TEXT PRIMARY KEY, value BLOB NOT NULL, crc INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS edits (
    number INTEGER PRIMARY KEY, undone INTEGER NOT NULL, value BLOB NOT NULL, crc INTEGER NOT NULL
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""

PERSON = np.dtype(
    [
        ("ids", "<i4"),
        ("scores", "<f4"),
        ("boxes", "<f4", (4,)),
        ("centers", "<f4", (2,)),
        ("parts", "<f4", (7, 2)),
        ("joints", "<f4", (17, 2)),
        ("joint_scores", "<f4", (17,)),
        ("looks", "u1", (96,)),
    ]
)
COLUMNS = PERSON.names or ()

FrameRow = tuple[int, float, bytes, int]
"""A row of the table ``frames``."""

_PLACE = struct.Struct("<qd")


class Damaged(Exception):
    """What was read is not what was written."""


def pack_frame(frame: int, time_s: float, poses: Poses) -> FrameRow:
    """A frame's row."""
    people = np.empty(len(poses), PERSON)
    for name in COLUMNS:
        people[name] = getattr(poses, name)
    blob = people.tobytes()
    return frame, time_s, blob, _frame_crc(frame, time_s, blob)


def unpack_people(rows: list[FrameRow]) -> np.ndarray:
    """The people of some frames, as one array of ``PERSON``."""
    try:
        if any(_frame_crc(frame, time_s, blob) != crc for frame, time_s, blob, crc in rows):
            raise Damaged
        return np.frombuffer(b"".join(row[2] for row in rows), PERSON)
    except (struct.error, TypeError, ValueError) as error:
        raise Damaged from error


def _frame_crc(frame: int, time_s: float, blob: bytes) -> int:
    return zlib.crc32(blob, zlib.crc32(_PLACE.pack(frame, time_s + 0.0)))


def seal(value: bytes, name: str = "") -> tuple[bytes, int]:
    """A value with the checksum of its name and itself."""
    return value, zlib.crc32(value, zlib.crc32(str(name).encode()))


def unseal(value: bytes, crc: int, name: str = "") -> bytes:
    """A value that its checksum vouches for."""
    if not isinstance(value, bytes) or seal(value, name)[1] != crc:
        raise Damaged
    return value


def to_json(value: Any) -> bytes:
    """Compact JSON, with NumPy values as plain ones."""
    return json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist()).encode()
