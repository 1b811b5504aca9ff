"""A video file's table of contents, made by reading it rather than by trusting its header."""

import hashlib
import itertools
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from core.errors import Cancelled, UserError
from core.folders import cache_folder
from core.poses import Floats, Ints
from core.video.clip import DEFAULT_FRAME_RATE
from core.video.decoding import decode, open_file, packets, video_stream
from core.video.listing import list_packets, shortfall, undecodable

MOST_FRAMES = 10_000_000
NOT_SHOWN = -1

_CACHE_VERSION = 3
_CACHED_FROM_BYTES = 20_000_000
_PROBED_PACKETS = 6
_PROGRESSIVE = 1
_HASHED_AT_ONCE = 2**20
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
_HEADER_BYTES = 1024
"""Enough of an H.264 packet to hold its first slice's header, which says when it is shown."""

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


def index_of(path: Path, stop: threading.Event) -> VideoIndex:
    """Read a file's index. A large file's is cached for as long as the file is untouched.

    Raises ``Cancelled`` soon after ``stop`` is set.
    """
    status = path.stat()
    if status.st_size < _CACHED_FROM_BYTES:
        return _scan(path, stop)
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
    index = _scan(path, stop)
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cached, state=state, **vars(index))
    return index


def _scan(path: Path, stop: threading.Event) -> VideoIndex:
    with open_file(path) as container, ThreadPoolExecutor(1, "hash") as hasher:
        stream = video_stream(container, str(path))
        identity = hasher.submit(_hash, path, stop)
        listing = list_packets(container, stream, MOST_FRAMES + 1, stop)
        _check(stop)
        table = listing.packets
        if not len(table):
            raise UserError(f"{path} has no frame that can be decoded")
        if len(table) > MOST_FRAMES:
            raise UserError(f"{path} has more than the limit of {MOST_FRAMES:,} frames")
        tick = float(stream.time_base or 0)
        usual_step = 1 / float(stream.guessed_rate or DEFAULT_FRAME_RATE)
        reordered = stream.cctx.has_b_frames and container.format.name in _DECODING_ORDER_FORMATS
        interlaced = stream.cctx.field_order > _PROGRESSIVE
        plain_h264 = stream.cctx.name == "h264" and not interlaced
        problem = shortfall(path, container, stream, listing)

    order = None if reordered or listing.restarts else _order_by_stamps(path, table, stop)
    if order is None and plain_h264:
        order = _order_by_headers(path, table, stop)
    if order is None:
        order = _order_by_decoding(path, table, stop)
    _check(stop)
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


def _check(stop: threading.Event) -> None:
    if stop.is_set():
        raise Cancelled


def _hash(path: Path, stop: threading.Event) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_HASHED_AT_ONCE):
            _check(stop)
            digest.update(chunk)
    return digest.hexdigest()


def _order_by_stamps(path: Path, table: np.ndarray, stop: threading.Event) -> Ints | None:
    """The packets in the order shown, if their stamps say it and the first few bear them out."""
    visible = np.flatnonzero(~table["hidden"])
    order = visible[np.argsort(table["pts"][visible], kind="stable")]
    if not (np.diff(table["pts"][order]) > 0).all():
        return None
    probed = _order_by_decoding(path, table, stop, _PROBED_PACKETS)
    if not len(probed):
        return None
    # A recording that was cut out of a longer one starts with frames that cannot be decoded.
    order = order[np.argmax(order == probed[0]) :]
    return order if np.array_equal(order[: len(probed)], probed) else None


def _order_by_headers(path: Path, table: np.ndarray, stop: threading.Event) -> Ints | None:
    """The order of H.264 packets, if the start of each is enough to give a frame."""
    order = _order_by_decoding(path, table, stop, headers_only=True)
    return order if len(order) == len(table) else None


def _order_by_decoding(
    path: Path,
    table: np.ndarray,
    stop: threading.Event,
    most: int | None = None,
    headers_only: bool = False,
) -> Ints:
    """The packets in the order that their frames leave the decoder, until ``stop`` is set."""
    with open_file(path) as container:
        stream = video_stream(container, str(path), threads=1 if most or headers_only else 0)
        stream.cctx.options |= {"skip_loop_filter": "all", "ec": "0"}
        source = itertools.takewhile(lambda _: not stop.is_set(), packets(container, stream))
        fed = map(_shortened, source) if headers_only else source
        numbered = itertools.starmap(_numbered, enumerate(fed))
        frames = (f for p in itertools.chain(numbered, [None]) for f in decode(stream, p))
        numbers = (f.pts for f in frames if f.pts is not None and f.pts < len(table))
        return np.fromiter(dict.fromkeys(itertools.islice(numbers, most)), np.int64)


def _shortened(packet: av.Packet) -> av.Packet:
    start = bytes(memoryview(packet)[:_HEADER_BYTES])
    return packet if packet.is_keyframe or not start.startswith(_START_CODES) else av.Packet(start)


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
