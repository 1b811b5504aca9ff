"""A video file's table of contents, made by reading it rather than by trusting its header."""

from __future__ import annotations

import hashlib
import itertools
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from core.errors import UserError
from core.folders import cache_folder
from core.poses import Floats, Ints
from core.video.clip import DEFAULT_FRAME_RATE
from core.video.decoding import decode, open_file, packets, video_stream
from core.video.listing import list_packets, shortfall, undecodable

MOST_FRAMES = 10_000_000
NOT_SHOWN = -1

_CACHE_VERSION = 2
_CACHED_FROM_BYTES = 20_000_000
_PROBED_PACKETS = 6
_PROGRESSIVE = 1
_DECODING_ORDER_FORMATS = {"avi", "asf"}
"""These stamp packets with the time to decode them, and not the time to show them."""


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """Which packet holds which frame, and when it is shown."""

    packets: np.ndarray
    """(P,) of ``listing.PACKET``, in the file's order."""
    shown_as: Ints
    """(P,) each packet's frame number, or ``NOT_SHOWN``."""
    times: Floats
    """(F,) seconds, rising from 0."""
    identity: str
    problem: str


def index_of(path: Path) -> VideoIndex:
    """Read a file's index. A large file's is cached for as long as the file is untouched."""
    status = path.stat()
    if status.st_size < _CACHED_FROM_BYTES:
        return _scan(path)
    state = str((_CACHE_VERSION, av.__version__, *status[:2], status.st_size))
    state += str((status.st_mtime_ns, status.st_ctime_ns))
    cached = cache_folder() / "indexes" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.npz"
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(cached) as saved,
    ):
        if saved["state"] == state:
            identity, problem = str(saved["identity"]), str(saved["problem"])
            return VideoIndex(
                saved["packets"], saved["shown_as"], saved["times"], identity, problem
            )
    index = _scan(path)
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cached, state=state, **vars(index))
    return index


def _scan(path: Path) -> VideoIndex:
    with open_file(path) as container, ThreadPoolExecutor(1, "hash") as hasher:
        stream = video_stream(container, str(path))
        identity = hasher.submit(_hash, path)
        listing = list_packets(container, stream, MOST_FRAMES + 1)
        table = listing.packets
        if not len(table):
            raise UserError(f"{path} has no frame that can be decoded")
        if len(table) > MOST_FRAMES:
            raise UserError(f"{path} has more than the limit of {MOST_FRAMES:,} frames")
        tick = float(stream.time_base or 0)
        usual_step = 1 / float(stream.guessed_rate or DEFAULT_FRAME_RATE)
        reordered = stream.has_b_frames and container.format.name in _DECODING_ORDER_FORMATS
        interlaced = stream.codec_context.field_order > _PROGRESSIVE
        problem = shortfall(container, stream, listing)

    order = None if reordered or listing.restarts else _order_by_stamps(path, table)
    if order is None:
        order = _order_by_decoding(path, table)
    if not len(order):
        raise UserError(f"{path} has no frame that can be decoded")
    shown_as = np.full(len(table), NOT_SHOWN)
    shown_as[order] = np.arange(len(order))
    seconds = table["dts" if reordered else "pts"][order] * tick
    if not listing.restarts and not np.isnan(seconds).any():
        seconds.sort()
    times = _rising_from_zero(seconds, usual_step)
    if not problem and not interlaced:  # Where each field has a packet, half give no frame.
        problem = undecodable(table, shown_as != NOT_SHOWN)
    return VideoIndex(table, shown_as, times, identity.result(), problem)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _order_by_stamps(path: Path, table: np.ndarray) -> Ints | None:
    """The packets in the order shown, if their stamps say it and the first few bear them out."""
    visible = np.flatnonzero(~table["hidden"])
    order = visible[np.argsort(table["pts"][visible], kind="stable")]
    if not (np.diff(table["pts"][order]) > 0).all():
        return None
    probed = _order_by_decoding(path, table, _PROBED_PACKETS)
    if not len(probed):
        return None
    # A recording that was cut out of a longer one starts with frames that cannot be decoded.
    order = order[np.argmax(order == probed[0]) :]
    return order if np.array_equal(order[: len(probed)], probed) else None


def _order_by_decoding(path: Path, table: np.ndarray, most: int | None = None) -> Ints:
    """The packets in the order that their frames leave the decoder."""
    with open_file(path) as container:
        stream = video_stream(container, str(path), threads=1 if most else 0)
        stream.codec_context.options |= {"skip_loop_filter": "all"}
        numbered = (_numbered(*pair) for pair in enumerate(packets(container, stream)))
        frames = (f for p in itertools.chain(numbered, [None]) for f in decode(stream, p))
        numbers = (f.pts for f in frames if f.pts is not None and f.pts < len(table))
        return np.fromiter(dict.fromkeys(itertools.islice(numbers, most)), np.int64)


def _numbered(number: int, packet: av.Packet) -> av.Packet:
    packet.pts = number
    return packet


def _rising_from_zero(seconds: Floats, usual_step: float) -> Floats:
    """Where a stamp is missing, repeats or goes back, carry on at the usual rate."""
    steps = np.diff(seconds)
    sound = steps > 0
    if sound.all():
        return np.nan_to_num(seconds - seconds[0])
    steps[~sound] = np.median(steps[sound]) if sound.any() else usual_step
    return np.concatenate([[0.0], np.cumsum(steps)])
