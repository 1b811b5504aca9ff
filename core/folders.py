"""Where the program keeps things. ``ADAPTIVEPOSE_HOME`` moves all of it to one folder."""

import os
from pathlib import Path

import platformdirs

_NAME = "adaptivepose"


def data_folder() -> Path:
    """For what cannot be made again, such as results and edits. It may not exist yet."""
    home = os.environ.get("ADAPTIVEPOSE_HOME")
    return Path(home) if home else platformdirs.user_data_path(_NAME, appauthor=False)


def cache_folder() -> Path:
    """For what may be deleted at any time. It may not exist yet."""
    home = os.environ.get("ADAPTIVEPOSE_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path(_NAME, appauthor=False)


def typed_path(text: str) -> Path:
    """A path as the user typed it. A leading ``~`` is a home folder only if there is such a one."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
