"""Signs of loss in a container's own framing, which FFmpeg steps over without an error."""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

CUT = "is cut short: its end is missing"
BROKEN = "is damaged: some of its frames may be missing"

_SEGMENT, _CLUSTER, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_BLOCKS = {0xA1, 0xA3}
_TABLES = {0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367}
"""A Matroska segment's other children: seek head, info, tracks, cues, attachments and so on."""

_BESIDE_BLOCKS = {0xE7, 0x5854, 0xA7, 0xAB, 0xAF, 0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4}
_BESIDE_BLOCKS |= {0x75A2, 0x8E, 0xC8}
_ANYWHERE = {0x1A45DFA3, 0xEC, 0xBF}
"""The EBML header, padding and checksums."""

_ELEMENTS = {_SEGMENT, _CLUSTER, _BLOCK_GROUP} | _BLOCKS | _TABLES | _BESIDE_BLOCKS | _ANYWHERE
_LONGEST_HEADER, _EMPTY_BLOCK = 12, 4

_TRANSPORT_SYNC = b"\x47"
_TRANSPORT_TAIL, _TRANSPORT_PACKETS_AT_ONCE = 1024, 8192
_TRANSPORT_LAYOUTS = ((188, 188), (192, 188), (204, 204))
"""A transport packet's length, and how far its sync byte is from its end."""


def matroska_fault(path: Path, first_block: int, demuxed: int) -> str:
    """``CUT``, ``BROKEN`` or nothing, from following each element's length to the next.

    ``first_block`` is where the video's first packet is, and ``demuxed`` how many FFmpeg found.
    """
    with path.open("rb") as file:
        length = file.seek(0, os.SEEK_END)
        file.seek(first_block)
        track = _variable_length(file)
        position, end, blocks, in_tables = 0, None, 0, False
        fault = ""
        while position < (end or length) and not fault:
            file.seek(position)
            name, size = _element(file)
            start = file.tell()
            if name not in _ELEMENTS:
                fault = CUT if position + _LONGEST_HEADER > length else BROKEN
            elif name in (_SEGMENT, _CLUSTER, _BLOCK_GROUP):
                end = start + size if name == _SEGMENT and size else end
                position, in_tables = start, False
            elif size is None:
                fault = BROKEN
            else:
                position, in_tables = start + size, in_tables or name in _TABLES
                blocks += (
                    name in _BLOCKS and size > _EMPTY_BLOCK and _variable_length(file) == track
                )
                fault = CUT if position > length else ""
    if blocks > demuxed and not fault:
        return BROKEN
    only_tables_hurt = in_tables and blocks == demuxed
    return "" if only_tables_hurt else fault


def _element(file: BinaryIO) -> tuple[int | None, int | None]:
    """An EBML element's ID, or None if there is none here, and its size if that is stated."""
    name, size = _variable_length(file), _variable_length(file)
    if not (name and size):
        return None, None
    mask = (1 << 7 * len(size)) - 1
    stated = int.from_bytes(size) & mask
    return int.from_bytes(name), None if stated == mask else stated


def _variable_length(file: BinaryIO) -> bytes:
    """The bytes of a number whose leading zeros give its length. Empty if it is none."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return b""
    more = 8 - first[0].bit_length()
    rest = file.read(more)
    return first + rest if len(rest) == more else b""


def transport_fault(path: Path, first_packet: int) -> str:
    """``CUT``, ``BROKEN`` or nothing, from an MPEG transport stream's evenly spaced sync bytes."""
    with path.open("rb") as file:
        length = file.seek(0, os.SEEK_END)
        file.seek(max(length - _TRANSPORT_TAIL, first_packet))
        tail = file.read()
        for step, back in _TRANSPORT_LAYOUTS:
            if not tail[-back::-step].strip(_TRANSPORT_SYNC):
                file.seek(first_packet + (length - back - first_packet) % step)
                chunks = iter(partial(file.read, _TRANSPORT_PACKETS_AT_ONCE * step), b"")
                return BROKEN if any(each[::step].strip(_TRANSPORT_SYNC) for each in chunks) else ""
    return CUT
