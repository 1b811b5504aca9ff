"""Output that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import UserError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder, which takes ``target``'s place on success.

    On any error it is removed, and whatever was at ``target`` is left whole.
    """
    place = target.resolve()
    draft = place.with_name(f".{secrets.token_hex(6)}.part")
    replaced = draft.with_suffix(".old")
    try:
        if place.exists() and not (place.is_file() or place.is_dir()):
            raise UserError(f"Cannot write {target}: it is a device or a pipe, not a file")
        if place.exists() and not os.access(place, os.W_OK):
            raise UserError(f"Cannot write {target}: it is read-only")
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if place.is_file():
                shutil.copymode(place, draft)
        elif place.is_dir():
            place.rename(replaced)
        draft.replace(place)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror or error}") from error
    finally:
        if replaced.exists() and not place.exists():
            replaced.rename(place)
        for leftover in (draft, replaced):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            elif leftover.exists():
                leftover.unlink()
