"""Puts the parts together, with their menus."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QMainWindow,
    QMenu,
    QMessageBox,
    QSizePolicy,
    QStackedWidget,
    QToolBar,
    QWidget,
)

from app.window import icons
from app.window.advice import Advice
from app.window.banner import Banner, Offer
from app.window.desk import Desk
from app.window.exports import Exports
from app.window.preferences import Preferences
from app.window.repairs import Repairs
from app.window.sessions import Notice
from app.window.source_actions import SourceActions
from app.window.start_page import StartPage
from app.window.status_bar import StatusBar
from app.window.theme import apply_theme
from app.window.view_actions import ViewActions
from app.window.widgets import action, button, column, tool_button
from app.window.workspace import Workspace
from core.video.streams import is_url

_ABOUT = (
    "AdaptivePose tracks people's poses in webcam and recorded video.\n\n"
    "It runs the network of “AdaptivePose: Human Parts as Adaptive Points”. The demo clip is from "
    "Sports2D, by David Pagnon (BSD 3-Clause licence)."
)


class MainWindow(QMainWindow):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk, self.preferences = desk, Preferences()
        desk.setParent(self)
        apply_theme(self, self.preferences.theme())
        self.sources = SourceActions(self, desk, self.preferences)
        self.exports = Exports(self, desk, self.preferences)
        self.view = ViewActions(self, desk, self.preferences)
        self.repairs = Repairs(self, desk)
        self.start_page = StartPage(desk, self.sources, self.preferences)
        self.workspace = Workspace(desk, self.repairs)
        self.banner, self.status = Banner(), StatusBar(desk)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.start_page)
        self.pages.addWidget(self.workspace)
        middle = QWidget()
        middle.setLayout(column(self.banner, self.pages, spacing=0))
        self.setCentralWidget(middle)
        self.banner.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.setStatusBar(self.status)
        self._add_menus()
        self._tools = self._add_tools()
        self.setWindowIcon(icons.icon("logo", side=256))
        self.setAcceptDrops(True)
        geometry = self.preferences.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(QSize(1440, 920).boundedTo(self.screen().availableSize() * 0.92))
        self.view.mirror.toggled.connect(self.workspace.video.set_mirrored)
        desk.opened.connect(self.banner.clear)
        desk.noticed.connect(self._announce)
        desk.changed.connect(self._update)
        Advice(desk, self.banner, self.preferences, self.workspace.model.use)
        self._update()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_source(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if source := _dropped_source(event):
            event.acceptProposedAction()
            self.desk.open(source)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.exports.may_close())
        if event.isAccepted():
            self.shut_down()

    def shut_down(self) -> None:
        """Keep all results and end every thread, asking nothing."""
        self.preferences.setValue("geometry", self.saveGeometry())
        self.preferences.sync()
        self.hide()
        self.exports.close()
        self.desk.close()
        self.workspace.plot.stop()

    def _add_menus(self) -> None:
        sources, repairs, view = self.sources, self.repairs, self.view
        self._add_menu(
            "&File",
            [sources.open, sources.folder, sources.recent.menuAction(), sources.demo],
            [sources.camera, sources.record],
            [self.exports.export, self.exports.earlier.menuAction()],
            [sources.close, action(self, "&Quit", self.close, keys="Ctrl+Q")],
        )
        self._add_menu(
            "&Edit",
            [repairs.undo, repairs.redo],
            repairs.of_person,
            [repairs.next_doubt, repairs.previous_doubt, repairs.nobody],
        )
        fit = action(self, "&Fit the picture", self.workspace.video.fit, keys="0")
        self._add_menu(
            "&View", list(view.layers.values()), [view.mirror, fit], [view.themes.menuAction()]
        )
        self._add_menu("&Playback", *self.workspace.transport.groups)
        about = partial(QMessageBox.about, self, "About AdaptivePose", _ABOUT)
        self._add_menu("&Help", [action(self, "&About", about)])

    def _add_menu(self, title: str, *groups: Sequence[QAction]) -> None:
        menu = QMenu(title, self, toolTipsVisible=True)
        for group in groups:
            menu.addSeparator()
            menu.addActions(group)
        self.menuBar().addMenu(menu)

    def _add_tools(self) -> QToolBar:
        tools = QToolBar("Tools", self, movable=False, iconSize=QSize(18, 18))
        tools.toggleViewAction().setVisible(False)
        for each in (self.sources.open, self.sources.camera, self.sources.record):
            tools.addWidget(tool_button(each, with_text=True))
        tools.addSeparator()
        tools.addActions([self.repairs.undo, self.repairs.redo])
        tools.addWidget(_spacer())
        for layer in self.view.layers.values():
            tools.addWidget(tool_button(layer, "chip"))
        tools.addAction(self.view.mirror)
        tools.addWidget(_spacer())
        export = self.exports.export
        main = button(" Export", export.trigger, "primary", "export")
        main.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        main.setEnabled(export.isEnabled())
        export.enabledChanged.connect(main.setEnabled)
        tools.addWidget(main)
        self.addToolBar(tools)
        return tools

    def _announce(self, notice: Notice) -> None:
        offer: Offer | None = None
        if notice.live_run:
            offer = "Export…", partial(self.exports.export_live_run, notice.live_run)
        elif notice.video:
            offer = "Open the recording", partial(self.desk.open, str(notice.video))
        elif notice.repaired:
            offer = "Show those results", partial(self.desk.show_kept, notice.repaired)
        self.banner.say(notice.text, notice.warning, offer)

    def _update(self) -> None:
        desk = self.desk
        working = bool(desk.live.newest if desk.live else desk.session)
        page = self.workspace if working else self.start_page
        if page is not self.pages.currentWidget():
            self.pages.setCurrentWidget(page)
            if working:
                self.workspace.video.setFocus()
        self._tools.setVisible(working)
        self.setWindowTitle(
            f"{desk.source_name} \N{EN DASH} AdaptivePose" if working else "AdaptivePose"
        )


def _spacer() -> QWidget:
    spacer = QWidget()
    spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return spacer


def _dropped_source(event: QDropEvent) -> str | None:
    for url in event.mimeData().urls()[:1]:
        if url.isLocalFile():
            return url.toLocalFile()
        if is_url(url.toString()):
            return url.toString()
    return None
