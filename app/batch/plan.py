"""Which clips a batch has, what their CSVs are called, and which of them are finished."""

import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from core.atomic import atomic
from core.video.pictures import PICTURE_SUFFIXES, files_in
from core.video.sources import VIDEO_SUFFIXES

RECEIPTS = ".adaptivepose"
"""The folder, beside some CSVs, that says which clip each belongs to."""


@dataclass(frozen=True)
class Entry:
    """A clip of a batch."""

    source: Path
    subfolder: Path = Path()
    """Where it lies within the folder that was named. The output folder mirrors this."""


def videos_under(folder: Path) -> list[Entry]:
    """The videos in a folder and in its visible subfolders.

    A subfolder that cannot be read is listed itself, to fail in its turn as a bad video does.
    """
    entries: list[Entry] = []

    def unreadable(error: OSError) -> None:
        entries.append(Entry(Path(error.filename)))

    for parent, subfolders, _ in os.walk(folder, onerror=unreadable):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        videos = files_in(Path(parent), VIDEO_SUFFIXES)
        entries += [Entry(video, Path(parent).relative_to(folder)) for video in videos]
    return entries


def find_clips(paths: Sequence[Path]) -> list[Entry]:
    """Each clip once. A folder stands for its videos or, if it has none, for its pictures."""
    entries: dict[str, Entry] = {}
    for path in (Path(os.path.abspath(each)) for each in paths):  # noqa: PTH100
        for entry in (path.is_dir() and videos_under(path)) or [Entry(path)]:
            entries.setdefault(os.path.realpath(entry.source), entry)
    return list(entries.values())


class Receipt:
    """Ties a CSV to its clip, so that no other clip takes its name and a rerun can skip it."""

    def __init__(self, source: Path, output: Path) -> None:
        self.source, self.output = source, output
        self._file = output.parent / RECEIPTS / f"{output.name}.json"
        try:  # A relative path still holds after the videos and results have moved together.
            self._owner = os.path.relpath(os.path.realpath(source), output.parent.resolve())
        except ValueError:  # They are on different Windows drives.
            self._owner = os.path.realpath(source)

    @cached_property
    def _state(self) -> str:
        """Changes when the clip does. It is first read before the clip is analysed."""
        try:
            is_folder = self.source.is_dir()
            files = files_in(self.source, PICTURE_SUFFIXES) if is_folder else [self.source]
            facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        except OSError:
            return ""
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @property
    def is_ours(self) -> bool:
        """Whether this clip has claimed this name before."""
        return bool(self._read().get("source") == self._owner)

    def claim(self) -> bool:
        """Take the name, unless a file or another clip has it."""
        if self.output.exists():
            return False
        self._file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._file.open("x", encoding="utf-8") as file:
                json.dump({"source": self._owner}, file)
        except FileExistsError:
            return False
        return True

    def is_finished(self, method: dict[str, Any]) -> bool:
        """Whether the CSV was written from the clip as it is now, by this method."""
        return self._read() == self._finished(method) and self.output.is_file()

    def begin(self) -> None:
        """Note that the CSV is about to be replaced."""
        if "method" in self._read():
            self._write({"source": self._owner})

    def finish(self, method: dict[str, Any]) -> None:
        """Note that the CSV is complete."""
        self._write(self._finished(method))

    def _write(self, content: dict[str, Any]) -> None:
        with atomic(self._file) as draft:
            draft.write_text(json.dumps(content), "utf-8")

    def _finished(self, method: dict[str, Any]) -> dict[str, Any]:
        return {"source": self._owner, "state": self._state, "method": method}

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._file.read_bytes()))
        except OSError, ValueError, TypeError:
            return {}


def name_outputs(entries: Sequence[Entry], folder: Path) -> list[Receipt]:
    """A CSV for each clip: the one that it had before, or else a name that nothing else has."""
    stems = Counter((entry.subfolder, entry.source.stem.casefold()) for entry in entries)
    receipts = []
    for entry in entries:
        place = folder / entry.subfolder
        choices = (Receipt(entry.source, place / name) for name in _names(entry.source))
        plain = next(choices)
        alone = stems[entry.subfolder, entry.source.stem.casefold()] == 1
        longer = next(choices)
        if plain.is_ours or (alone and not longer.is_ours and plain.claim()):
            receipts.append(plain)
        else:
            others = itertools.chain([longer], choices)
            receipts.append(next(each for each in others if each.is_ours or each.claim()))
    return receipts


def _names(source: Path) -> Iterator[str]:
    stem = source.stem[:100]
    yield f"{stem}.csv"
    stem = f"{source.parent.name}-{source.name}".lstrip("-.")[-100:]
    yield f"{stem}.csv"
    yield from (f"{stem}-{number}.csv" for number in itertools.count(2))
