"""Line icons on a 24-unit grid, drawn in the theme's colours at the screen's resolution."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from app.window import theme
from app.window.overlay import person_colour


def _line(path: str) -> str:
    return f'<path d="{path}"/>'


def _solid(path: str) -> str:
    return f'<path d="{path}" fill="currentColor"/>'


def _ring(x: float, y: float, radius: float, fill: str = "none") -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}"/>'


_SHAPES = {
    "open": _line("M3 18V6a1 1 0 0 1 1-1h5l2 3h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1z"),
    "camera": '<rect x="3" y="6.5" width="13" height="11" rx="2"/>' + _line("M16 11l5-3v8l-5-3"),
    "demo": _ring(12, 12, 9) + _line("M10 8.5v7l5.5-3.5z"),
    "record": _ring(12, 12, 8.5) + _ring(12, 12, 3.8, "currentColor"),
    "export": _line("M12 15V4M8 8l4-4 4 4M5 14v5h14v-5"),
    "play": _solid("M8 5.5v13L18.5 12z"),
    "pause": _solid("M7.5 6h2v12h-2zM14.5 6h2v12h-2z"),
    "back": _line("M14.5 6.5 9 12l5.5 5.5"),
    "forward": _line("M9.5 6.5 15 12l-5.5 5.5"),
    "start": _line("M7 6.5v11M17 6.5 11.5 12l5.5 5.5"),
    "end": _line("M17 6.5v11M7 6.5l5.5 5.5L7 17.5"),
    "in": _line("M10 5H6v14h4M12 12h7M16 9l3 3-3 3"),
    "out": _line("M14 5h4v14h-4M12 12H5M8 9l-3 3 3 3"),
    "clear": _line("M7 7l10 10M17 7 7 17"),
    "undo": _line("M8 5 4 9l4 4M4 9h10.5a5 5 0 0 1 0 10H10"),
    "redo": _line("M16 5l4 4-4 4M20 9H9.5a5 5 0 0 0 0 10H14"),
    "mirror": _line("M12 4v16M8.5 8v9H3zM15.5 8v9H21z"),
    "swap": _line("M3 7h3c6 0 5 10 11 10h4M3 17h3c6 0 5-10 11-10h4M18 4l3 3-3 3M18 14l3 3-3 3"),
    "merge": _line("M3 6h2c5 0 4 6 9 6h7M3 18h2c5 0 4-6 9-6M18 9l3 3-3 3"),
    "split": _line("M12 4v16M3 12h5M16 12h5M8 9v6M16 9v6"),
    "delete": _line("M4 7h16M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13"),
    "sides": _line("M7 5 3.5 8.5 7 12M3.5 8.5H17M17 12l3.5 3.5L17 19M20.5 15.5H7"),
    "rename": _line("M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5"),
    "doubt": _line("M12 4 21 19.5H3zM12 10v4.5M12 17v.1"),
    "ruler": _line("M3 16 16 3l5 5L8 21zM7 12l2 2M10 9l2 2M13 6l2 2"),
    "height": _line("M19 4v16M17 4h4M17 20h4M9 9v5l-3 6M9 14l3 6M5 11h8") + _ring(9, 6, 2.2),
    "zoom-in": _ring(11, 11, 6.5) + _line("M16 16l4.5 4.5M8.5 11h5M11 8.5v5"),
    "zoom-out": _ring(11, 11, 6.5) + _line("M16 16l4.5 4.5M8.5 11h5"),
    "loop": _line("M4 12v-1a4 4 0 0 1 4-4h11M16 4l3 3-3 3M20 12v1a4 4 0 0 1-4 4H5M8 14l-3 3 3 3"),
    "swatch": _ring(12, 12, 9, "currentColor"),
    "logo": '<rect width="24" height="24" rx="5.5" fill="#2f76ec" stroke="none"/>'
    '<g stroke="#fff" stroke-width="1.3">'
    + _line("M13.2 8.6 11 13l3.6 2.2-.8 4.3M11 13l-1.8 3.4-4 .4")
    + _line("M7 11l2.4-2.7 3.8.3 2.3 2.9 3-.9")
    + _ring(14.6, 5.4, 1.2, "#fff")
    + "</g>",
}


def _pixmap(name: str, colour: str, side: int) -> QPixmap:
    """One icon, ``side`` device pixels square."""
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><g fill="none" '
        'stroke="currentColor" stroke-width="1.7" stroke-linecap="round" '
        f'stroke-linejoin="round">{_SHAPES[name]}</g></svg>'
    ).replace("currentColor", colour)
    image = QPixmap(side, side)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    return image


def icon(name: str, colour: str | None = None, side: int = 72) -> QIcon:
    """An icon in the current theme, with its disabled look."""
    colours = theme.current()
    return _icon(name, colour or colours.text, colours.faint, side)


def swatch(track: int) -> QIcon:
    """A dot in a person's colour."""
    return icon("swatch", person_colour(track).name())


@cache
def _icon(name: str, colour: str, disabled: str, side: int) -> QIcon:
    made = QIcon(_pixmap(name, colour, side))
    made.addPixmap(_pixmap(name, colour, side), QIcon.Mode.Selected)
    made.addPixmap(_pixmap(name, disabled, side), QIcon.Mode.Disabled)
    return made
