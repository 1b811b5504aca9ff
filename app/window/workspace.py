"""The video with its controls, plot and side panels."""

from functools import partial

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QMenu, QScrollArea, QSizePolicy, QSplitter, QTabWidget, QWidget

from app.window.desk import Desk
from app.window.measure_panel import MeasurePanel
from app.window.model_panel import ModelPanel
from app.window.people_panel import PeoplePanel
from app.window.plot_panel import PlotPanel
from app.window.repairs import Repairs
from app.window.transport import Transport
from app.window.video_view import VideoView
from app.window.widgets import Panel, action, column
from core.poses import UNTRACKED
from core.skeleton import JOINTS


class Workspace(QSplitter):
    def __init__(self, desk: Desk, repairs: Repairs) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._desk, self._repairs = desk, repairs
        self.video = VideoView(desk.screen)
        self.transport = Transport(desk, repairs.next_doubt)
        self.timeline = self.transport.timeline
        self.plot = PlotPanel(desk)
        self.people = PeoplePanel(desk, repairs)
        self.measure = MeasurePanel(desk)
        self.model = ModelPanel(desk)
        self._lay_out()
        self.video.person_picked.connect(self._pick)
        self.video.joint_moved.connect(self._move_joint)
        self.video.line_drawn.connect(self.measure.ask_length)
        self.video.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.video.customContextMenuRequested.connect(self._show_menu)
        self.measure.line.toggled.connect(self._measure)
        self.timeline.span_changed.connect(self.plot.show_span)
        repairs.explained.connect(self.video.show_caption)
        for changed in (desk.changed, desk.player.changed, desk.results.summarised):
            changed.connect(self._update)

    def _lay_out(self) -> None:
        stack = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        player = QWidget()
        player.setLayout(column(self.video, self.transport, spacing=0))
        self.transport.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        for part in (player, self.plot, self.timeline):
            stack.addWidget(part)
        stack.setStretchFactor(0, 1)
        stack.setSizes([500, 150, 104])
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setExpanding(True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.addTab(self.people, "People")
        for panel, title in ((self.measure, "Measure"), (self.model, "Model")):
            area = QScrollArea(widgetResizable=True)
            area.setWidget(panel)
            self.tabs.addTab(area, title)
        side = Panel(column(self.tabs))
        side.setMinimumWidth(270)
        self.addWidget(stack)
        self.addWidget(side)
        self.setStretchFactor(0, 1)
        self.setSizes([1000, 270])

    def _pick(self, track: int) -> None:
        self._desk.results.choose(None if track == UNTRACKED else track)

    def _move_joint(self, person: int, joint: int, x: float, y: float) -> None:
        self._repairs.move_joint(person, joint, (x, y))

    def _measure(self, measuring: bool) -> None:
        self.video.set_measuring(measuring)
        self.video.show_caption("Drag along something of known length" if measuring else "")

    def _show_menu(self, point: QPoint) -> None:
        self._desk.player.pause()
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.setToolTipsVisible(True)
        if under := self.video.joint_at(QPointF(point)):
            text = f"Mark the {JOINTS[under[1]].replace('_', ' ')} as unseen"
            menu.addAction(action(menu, text, partial(self._repairs.move_joint, *under, None)))
            menu.addSeparator()
        menu.addActions(self._repairs.of_person)
        menu.popup(self.video.mapToGlobal(point))

    def _update(self) -> None:
        desk, live = self._desk, self._desk.live
        for part in (self.transport, self.timeline):
            part.setVisible(live is None)
        self.video.editable = not (live or desk.playing)
        badge = trouble = ""
        if live:
            badge = "RECORDING" if desk.recording else "PAUSED" if desk.frozen else "LIVE"
            if live.source.ended:
                badge, trouble = "", f"{desk.source_name} has ended. Its results are kept."
            elif live.source.problem:
                trouble = f"{live.source.problem}. Results are kept; reconnecting…"
        self.video.show_state(badge, trouble)
