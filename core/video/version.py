"""Noticing that an open file has changed, so that other content does not get its results."""

from contextlib import suppress
from pathlib import Path

from core.errors import UserError


class FileVersion:
    """A file's size and time of change, as they are now."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks = self._read()

    def require_unchanged(self) -> None:
        """A file that has gone passes: a move harms no read that has begun."""
        with suppress(FileNotFoundError):
            if self._read() != self._marks:
                raise UserError(f"{self._path.name} has changed since it was opened: open it again")

    def _read(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns
