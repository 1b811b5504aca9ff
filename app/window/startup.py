"""Starts Qt, or says what stops it and how to put that right."""

import ctypes
import importlib
import importlib.util
import os
import sys
from pathlib import Path

lazy from PySide6.QtCore import QLibraryInfo, QMessageLogContext, QtMsgType, qInstallMessageHandler
lazy from PySide6.QtWidgets import QApplication

from core.errors import UserError

_DEBIAN_PACKAGES = (
    "libegl1 libgl1 libfontconfig1 libdbus-1-3 libglib2.0-0 libxkbcommon-x11-0 libxcb-cursor0 "
    "libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xkb1"
)
_CURE = "Run it in a desktop session (or with ssh -X), or use the track command, which needs none."


def start_qt(*, display: bool) -> QApplication:
    """The application object, made on first use. Call from the main thread.

    With ``display=False`` it can draw on images but shows nothing.
    """
    try:
        importlib.import_module("PySide6.QtWidgets")
    except ImportError as error:
        raise _missing_library(error) from error
    running = QApplication.instance()
    if isinstance(running, QApplication):
        return running
    arguments = ["adaptivepose"]
    if sys.platform not in ("win32", "darwin"):
        if display:
            _check_opencv()
            _check_display()
        else:
            arguments += ["-platform", "offscreen"]
    previous = qInstallMessageHandler(_exit_if_fatal)
    application = QApplication(arguments)
    qInstallMessageHandler(previous)
    application.setOrganizationName("adaptivepose")
    application.setApplicationName("AdaptivePose")
    return application


def _check_opencv() -> None:
    spec = importlib.util.find_spec("cv2")
    if spec and spec.origin and Path(spec.origin).with_name("qt").is_dir():
        raise UserError(
            "opencv-python brings its own Qt, which clashes with the window's. Run: pip uninstall "
            "-y opencv-python opencv-contrib-python && pip install --force-reinstall "
            "opencv-python-headless"
        )


def _check_display() -> None:
    if os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb" or os.environ.get("WAYLAND_DISPLAY"):
        return
    if not os.environ.get("DISPLAY"):
        raise UserError(f"There is no display to open the window on. {_CURE}")
    plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    try:
        ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
    except OSError as error:
        raise _missing_library(error) from error


def _missing_library(error: Exception) -> UserError:
    if isinstance(error, ModuleNotFoundError) or sys.platform != "linux":
        cure = "Run: pip install --force-reinstall PySide6-Essentials"
    else:
        cure = f"On Debian or Ubuntu run: sudo apt install {_DEBIAN_PACKAGES}"
    return UserError(f"Qt cannot start ({error}). {cure}")


def _exit_if_fatal(kind: QtMsgType, _context: QMessageLogContext, _message: str) -> None:
    """Qt aborts when it cannot reach the display, and no exception can stop that."""
    if kind.name == "QtFatalMsg":
        names = ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "DISPLAY")
        tried = ", ".join(f"{name}={os.environ[name]}" for name in names if name in os.environ)
        print(f"adaptivepose: Qt cannot open the display ({tried}). {_CURE}", file=sys.stderr)
        sys.stderr.flush()
        os._exit(1)
