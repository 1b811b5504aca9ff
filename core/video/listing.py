"""A file's packets, and the signs among them that some of its frames are lost."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from core.video.decoding import packets

PACKET = np.dtype(
    [
        *((name, float) for name in ("pts", "dts")),
        *((name, np.int64) for name in ("position", "size")),
        *((name, bool) for name in ("key", "hidden", "corrupt")),
    ]
)
"""Missing timestamps are NaN. Hidden packets are decoded only for the sake of others."""

_VP8_SHOW_FRAME = 0x10

_MOST_FRAMING_BYTES = 100
"""What Matroska puts between one packet and the next."""

_TINY_PACKET_BYTES = 32
"""A packet this small may say no more than "repeat the last frame"."""


@dataclass(frozen=True, eq=False)
class Listing:
    """What one pass over a file found."""

    packets: np.ndarray
    """The video's, in the file's order."""
    end_s: float
    """When the last of any stream ends."""
    skips: list[int]
    """The video packets before which the demuxer passed over some bytes."""
    restarts: bool
    """Whether the clock goes back, as where two recordings were joined."""


def list_packets(container: InputContainer, stream: av.VideoStream, most: int) -> Listing:
    """Read a file to its end, or to its ``most``th video packet, without decoding."""
    ends: dict[int, int] = {}
    skips = []
    is_vp8 = stream.codec_context.name == "vp8"

    def rows() -> Iterator[tuple[object, ...]]:
        count = reached = 0
        for p in packets(container):
            position, end = p.pos or 0, (p.pts or 0) + (p.duration or 0)
            ends[p.stream_index] = max(end, ends.get(p.stream_index, end))
            if count and position > reached + _MOST_FRAMING_BYTES:
                skips.append(count)
            reached = max(reached, position) + p.size
            if p.stream_index == stream.index:
                count += 1
                hidden = p.is_discard or (is_vp8 and not memoryview(p)[0] & _VP8_SHOW_FRAME)
                yield p.pts, p.dts, position, p.size, p.is_keyframe, hidden, p.is_corrupt

    table = np.fromiter(itertools.islice(rows(), most), PACKET)
    if container.format.name.startswith("mov") and len(stream.index_entries):
        table["key"][:1] |= stream.index_entries[0].is_keyframe  # Damage clears the packet's flag.
    seconds = (end * float(container.streams[n].time_base or 0) for n, end in ends.items())
    restarts = (np.diff(table["dts"]) * float(stream.time_base or 0) < -1).any()
    return Listing(table, max(seconds, default=0.0), skips, bool(restarts))


def shortfall(container: InputContainer, stream: av.VideoStream, listing: Listing) -> str:
    """What to say after the file's name if it holds less than it should; otherwise empty."""
    table, kind = listing.packets, container.format.name.split(",")[0]
    # The header's own count includes frames that are trimmed off (MP4) or empty (AVI).
    promised = len(stream.index_entries) if kind in ("mov", "avi") else 0
    if kind == "avi" and stream.frames > table["dts"][-1] + np.diff(table["dts"]).max(initial=1):
        promised = stream.frames
    if promised > len(table):
        return f"is cut short: it holds {len(table)} of the {promised} frames that its header lists"

    times = table["pts"] * float(stream.time_base or 0)
    steps = np.diff(np.sort(times))
    usual_step = float(np.median(steps)) if len(steps) else 0.0
    if kind in ("matroska", "flv") and container.duration:
        length_s, end_s = container.duration / av.time_base, listing.end_s
        if end_s < length_s - max(steps.max(initial=0), 0.1):
            return f"is cut short: it ends at {end_s:.1f} s of the {length_s:.1f} s in its header"
    if table["corrupt"][-1]:
        return "is cut short in its last frame"

    # A pause is normal, and so is padding. Both in one place is the demuxer recovering.
    pauses = np.argsort(times)[1:][steps > 1.5 * usual_step]
    skipped = kind == "matroska" and np.intersect1d(pauses, listing.skips).size
    if skipped or (table["corrupt"].any() and not listing.restarts):
        return "is damaged: some of its frames are missing"
    return ""


def undecodable(table: np.ndarray, shown: np.ndarray) -> str:
    """What to say if packets that should have given a frame did not; otherwise empty."""
    expected = ~table["hidden"] & (table["size"] > _TINY_PACKET_BYTES)
    # A recording that was cut out of a longer one starts with frames that depend on absent ones.
    first_key = int(np.argmax(table["key"]))
    expected[:first_key] = False
    expected &= ~(table["pts"] < table["pts"][first_key])
    lost = int((expected & ~shown).sum())
    return f"is damaged: {lost} of its frames cannot be read" if lost else ""
