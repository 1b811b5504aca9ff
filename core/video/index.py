"""A video file's table of contents, made by reading it rather than by trusting its header."""

from __future__ import annotations

import hashlib
import itertools
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from core.errors import UserError
from core.folders import cache_folder
from core.poses import Floats, Ints
from core.video.clip import DEFAULT_FRAME_RATE
from core.video.decoding import decode, open_file, packets, video_stream

MOST_FRAMES = 10_000_000
NOT_SHOWN = -1

_CACHE_VERSION = 1
_CACHED_FROM_BYTES = 20_000_000
_PROBED_PACKETS = 6
_EMPTY_AVI_FRAMES = 2
"""A sound AVI file may count this many empty frames at its end."""

_DECODING_ORDER_FORMATS = {"avi", "asf"}
"""These stamp packets with the time to decode them, and not the time to show them."""

_PACKET = np.dtype(
    [
        *((name, float) for name in ("pts", "dts")),
        *((name, np.int64) for name in ("position", "size")),
        *((name, bool) for name in ("key", "hidden", "corrupt")),
    ]
)


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """Which packet holds which frame, and when it is shown."""

    packets: np.ndarray
    """(P,) in the file's order. Missing timestamps are NaN."""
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
    with open_file(path) as container:
        stream = video_stream(container, str(path))
        table, end_s = _list_packets(container, stream)
        if not len(table):
            raise UserError(f"{path} has no frame that can be decoded")
        if len(table) > MOST_FRAMES:
            raise UserError(f"{path} has more than the limit of {MOST_FRAMES:,} frames")
        tick = float(stream.time_base or 0)
        usual_step = 1 / float(stream.guessed_rate or DEFAULT_FRAME_RATE)
        reordered = stream.has_b_frames and container.format.name in _DECODING_ORDER_FORMATS
        problem = _shortfall(container, stream, table, end_s)

    stamps = table["dts" if reordered else "pts"]
    restarts = bool((np.diff(table["dts"]) * tick < -1).any())
    order = None if reordered or restarts else _order_by_stamps(path, table)
    if order is None:
        order = _order_by_decoding(path, table)
    if not len(order):
        raise UserError(f"{path} has no frame that can be decoded")
    shown_as = np.full(len(table), NOT_SHOWN)
    shown_as[order] = np.arange(len(order))
    seconds = stamps[order] * tick
    if not restarts and not np.isnan(seconds).any():
        seconds.sort()
    with path.open("rb") as file:
        identity = hashlib.file_digest(file, "sha256").hexdigest()
    return VideoIndex(table, shown_as, _rising_from_zero(seconds, usual_step), identity, problem)


def _list_packets(container: InputContainer, stream: av.VideoStream) -> tuple[np.ndarray, float]:
    """A row for each packet of the video, and the time at which the last of any stream ends."""
    ends: dict[int, int] = {}

    def rows() -> Iterator[tuple[object, ...]]:
        for p in packets(container):
            end = (p.pts or 0) + (p.duration or 0)
            ends[p.stream_index] = max(end, ends.get(p.stream_index, end))
            if p.stream_index == stream.index:
                yield p.pts, p.dts, p.pos or 0, p.size, p.is_keyframe, p.is_discard, p.is_corrupt

    table = np.fromiter(itertools.islice(rows(), MOST_FRAMES + 1), _PACKET)
    seconds = (end * float(container.streams[n].time_base or 0) for n, end in ends.items())
    return table, max(seconds, default=0.0)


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


def _shortfall(
    container: InputContainer, stream: av.VideoStream, table: np.ndarray, end_s: float
) -> str:
    """Say so if the file holds less than its header promises. ``end_s`` is its last moment."""
    kinds = container.format.name.split(",")
    promised = 0
    if "mp4" in kinds:  # Its frame count includes those that an edit has trimmed off.
        promised = len(stream.index_entries)
    elif "avi" in kinds and stream.frames > table["dts"][-1] + 1 + _EMPTY_AVI_FRAMES:
        promised = stream.frames
    if promised > len(table):
        return f"is cut short: it holds {len(table)} of the {promised} frames that its header lists"
    if kinds[0] in ("matroska", "flv") and container.duration:
        length_s = container.duration / av.time_base
        longest_step = np.diff(np.sort(table["pts"])).max(initial=0) * float(stream.time_base or 0)
        if end_s < length_s - max(longest_step, 0.1):
            return f"is cut short: it ends at {end_s:.1f} s of the {length_s:.1f} s in its header"
    return "is cut short in its last frame" if table["corrupt"][-1] else ""
