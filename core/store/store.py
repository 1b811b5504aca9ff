"""One results file."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from core.errors import UserError
from core.poses import Poses
from core.recording import Recording
from core.store import format
from core.store.columns import Columns
from core.store.format import Damaged, FrameRow, seal, to_json, unseal
from core.video.frame import Size

_FRAMES_PER_READ = 1024
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_ERROR", "SQLITE_CONSTRAINT")


class Store:
    """The raw results of one analysis, with the links, edits and settings that go on top.

    Any thread may call. Frames reach the disk at each ``commit``, and everything else at once.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path.absolute()
        self._lock = threading.RLock()
        self._pending: list[FrameRow] = []
        self._columns = Columns()
        self._created = create
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise UserError(f"{path} does not exist")
        with self._guard():
            self._database = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            try:
                self._prepare(create)
            except BaseException:
                self._database.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, without committing. A live run that saw no frame leaves no file."""
        with self._lock:
            unused = False
            if self._created:
                with suppress(UserError):
                    unused = self.live and not self.next_frame
            self._created = False
            self._database.close()
            if unused:
                self.path.unlink(missing_ok=True)

    # What was analysed

    @property
    def source(self) -> str:
        """The clip's path when it was last opened, or the name of the camera or stream."""
        return str(self.read("source", {}).get("name", ""))

    @property
    def live(self) -> bool:
        """Whether the results came from a camera or a stream."""
        return bool(self.read("source", {}).get("live"))

    @property
    def size(self) -> Size:
        """The size of the picture; (0, 0) before a live source's first frame."""
        width, height = self.read("size", (0, 0))
        return width, height

    @property
    def finished(self) -> bool:
        """Whether the analysis reached the end of its clip."""
        return self.read("outcome") is not None

    @property
    def problem(self) -> str | None:
        """What a finished analysis found wrong with its clip, such as frames that are damaged."""
        return self.read("outcome", {}).get("problem")

    # Raw results

    @property
    def next_frame(self) -> int:
        """The frame after the last one analysed."""
        with self._lock:
            if self._pending:
                return self._pending[-1][0] + 1
            return int(self._query("SELECT coalesce(max(frame), -1) + 1 FROM frames")[0][0])

    def append(self, frame: int, time_s: float, poses: Poses) -> None:
        """Add a frame after all the others. It can be read at once, and is safe after a commit."""
        row = format.pack_frame(frame, time_s, poses)
        with self._lock:
            self._pending.append(row)

    def commit(self, snapshot: bytes | None = None) -> None:
        """Write the appended frames, together with the tracker's state after the last of them."""
        with self._lock:
            with self._transaction() as database:
                database.executemany("INSERT INTO frames VALUES (?, ?, ?, ?)", self._pending)
                if snapshot is not None:
                    self._put("tracker", snapshot)
            self._pending.clear()

    def rollback(self) -> None:
        """Forget the frames appended since the last commit."""
        with self._lock:
            if self._pending:
                self._pending.clear()
                self._columns = Columns()

    @property
    def snapshot(self) -> bytes | None:
        """The tracker's state at the last commit."""
        return self._get("tracker")

    def count_frames(self) -> int:
        """How many frames have been analysed."""
        with self._lock:
            return int(self._query("SELECT count(*) FROM frames")[0][0]) + len(self._pending)

    def recording(self) -> Recording:
        """All the raw results so far. Only the frames that are new since the last call are read."""
        with self._guard():
            columns = self._columns
            if columns.last_frame < 0:
                columns.reserve(self.path.stat().st_size // format.PERSON.itemsize)
            cursor = self._database.execute(
                "SELECT * FROM frames WHERE frame > ? ORDER BY frame", (columns.last_frame,)
            )
            while rows := cursor.fetchmany(_FRAMES_PER_READ):
                columns.extend(rows)
            columns.extend([row for row in self._pending if row[0] > columns.last_frame])
            boxes_only = self.read("method", {}).get("boxes_only", False)
            return columns.recording(self.size, boxes_only, self.read("heights"))

    # Documents

    def read(self, name: str, default: Any = None) -> Any:
        """A JSON document, such as ``settings`` or ``links``."""
        value = self._get(name)
        return default if value is None else json.loads(value)

    def write(self, name: str, value: Any) -> None:
        """Replace a JSON document."""
        with self._transaction():
            self._put(name, to_json(value))

    # The edit log

    def edits(self) -> list[Any]:
        """The edits in force, oldest first, as they were given to ``add_edit``."""
        with self._guard():
            rows = self._query("SELECT value, crc FROM edits WHERE NOT undone ORDER BY number")
            return [json.loads(unseal(*row)) for row in rows]

    def add_edit(self, edit: Any) -> None:
        """Log a JSON value. What had been undone can no longer be redone."""
        with self._transaction() as database:
            database.execute("DELETE FROM edits WHERE undone")
            database.execute("INSERT INTO edits VALUES (NULL, 0, ?, ?)", seal(to_json(edit)))

    @property
    def can_redo(self) -> bool:
        """Whether any edit has been undone."""
        return bool(self._query("SELECT 1 FROM edits WHERE undone LIMIT 1"))

    def undo(self) -> bool:
        """Take back the latest edit, and say whether there was one."""
        return self._toggle("SELECT max(number) FROM edits WHERE NOT undone")

    def redo(self) -> bool:
        """Bring back the edit that was undone last, and say whether there was one."""
        return self._toggle("SELECT min(number) FROM edits WHERE undone")

    def _toggle(self, choice: str) -> bool:
        with self._transaction() as database:
            cursor = database.execute(
                f"UPDATE edits SET undone = NOT undone WHERE number = ({choice})"
            )
            return cursor.rowcount > 0

    def _prepare(self, create: bool) -> None:
        [(application, version, tables)] = self._query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if create and not tables:
            self._database.executescript(format.SCHEMA)
        elif application != format.APPLICATION_ID:
            raise UserError(f"{self.path} is not a results file")
        elif version != format.VERSION:
            raise UserError(f"{self.path} is in format {version}: upgrade AdaptivePose to open it")
        if self._query("PRAGMA integrity_check(1)") != [("ok",)]:
            raise Damaged
        for document in self._query("SELECT value, crc, name FROM documents"):
            unseal(*document)
        if create:
            self._start_log()
        self._query("PRAGMA synchronous = NORMAL")

    def _start_log(self) -> None:
        """Switch to write-ahead logging, the one step at which SQLite waits for no other writer."""
        while True:
            try:
                self._database.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                self._database.executescript("BEGIN EXCLUSIVE; COMMIT")

    def _get(self, name: str) -> bytes | None:
        with self._guard():
            rows = self._query("SELECT value, crc, name FROM documents WHERE name = ?", name)
            return unseal(*rows[0]) if rows else None

    def _put(self, name: str, value: bytes) -> None:
        self._query("REPLACE INTO documents VALUES (?, ?, ?)", name, *seal(value, name))

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._guard():
            return self._database.execute(sql, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._guard(), self._database:
            yield self._database

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Hold the lock, and put SQLite's failures into the user's words."""
        damaged = f"The results file {self.path} is damaged: move it away to analyse afresh"
        try:
            with self._lock:
                yield
        except (Damaged, UnicodeDecodeError) as error:
            raise UserError(damaged) from error
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if kind == "SQLITE_NOTADB":
                raise UserError(f"{self.path} is not a results file, or is damaged") from error
            if kind.startswith(_DAMAGE):
                raise UserError(damaged) from error
            raise UserError(f"The results file {self.path} cannot be used: {error}") from error
