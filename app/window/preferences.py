"""What the window remembers between launches."""

from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

from core.folders import data_folder

_MOST_RECENT = 6


class Preferences(QSettings):
    """Kept in the data folder, beside the results."""

    def __init__(self) -> None:
        super().__init__(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.value(name, default, bool))

    def theme(self) -> str:
        return str(self.value("theme", "system"))

    def recent(self) -> list[Path]:
        """The files opened last, newest first."""
        places = (self.value(f"recent/{place}", "", str) for place in range(_MOST_RECENT))
        return [Path(str(text)) for text in places if text]

    def add_recent(self, path: Path) -> None:
        paths = [path, *(each for each in self.recent() if each != path)]
        for place, each in enumerate(paths[:_MOST_RECENT]):
            self.setValue(f"recent/{place}", str(each))

    def folder(self) -> Path:
        """Where a file dialog starts."""
        movies = Path(
            QStandardPaths.writableLocation(QStandardPaths.StandardLocation.MoviesLocation)
        )
        folders = (*(path.parent for path in self.recent()[:1]), movies)
        return next((folder for folder in folders if folder.is_dir()), Path.home())
