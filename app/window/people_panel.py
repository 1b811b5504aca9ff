"""The list of people, with the repairs for the chosen one."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QGridLayout,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from app.window import theme
from app.window.desk import Desk
from app.window.icons import swatch
from app.window.repairs import Repairs
from app.window.text import clock, tip_text
from app.window.widgets import Panel, column, heading, label, tool_button
from core.analysis.view import Person

Index = QModelIndex | QPersistentModelIndex
_WHEN = Qt.ItemDataRole.UserRole


class _People(QAbstractListModel):
    def __init__(self, parent: QWidget, desk: Desk) -> None:
        super().__init__(parent)
        self._desk = desk
        self.people: list[Person] = []

    def reload(self) -> None:
        people = list(self._desk.results.summary.people.values())
        self.layoutAboutToBeChanged.emit()
        self.people = people
        for index in self.persistentIndexList():
            self.changePersistentIndex(index, self.index(index.row()))
        self.layoutChanged.emit()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.people)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        person, clip = self.people[index.row()], self._desk.player.clip
        name = self._desk.results.label(person.id)
        if role == Qt.ItemDataRole.DisplayRole:
            return name
        if role == Qt.ItemDataRole.DecorationRole:
            return swatch(person.id)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tip_text(f"{name}: ID {person.id}, in {len(person.frames)} frames")
        if role == _WHEN and clip:
            return " \N{EN DASH} ".join(clock(t, 0) for t in clip.times[person.frames[[0, -1]]])
        return None


class _Row(QStyledItemDelegate):
    """A person's name, with when they are in view at the right."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        room = option.rect.width() - option.fontMetrics.horizontalAdvance(index.data(_WHEN) or "")
        option.text = option.fontMetrics.elidedText(option.text, option.textElideMode, room - 48)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, option.fontMetrics.height() + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        painter.setPen(theme.current().muted)
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(option.rect.adjusted(0, 0, -8, 0), right, index.data(_WHEN) or "")


class PeoplePanel(Panel):
    def __init__(self, desk: Desk, repairs: Repairs) -> None:
        super().__init__()
        self._desk = desk
        self._model = _People(self, desk)
        self._following = False
        self.list = QListView(uniformItemSizes=True)
        self.list.setAccessibleName("People")
        self.list.setModel(self._model)
        self.list.setItemDelegate(_Row(self))
        self.list.setIconSize(QSize(14, 14))
        self.list.selectionModel().selectionChanged.connect(self._pick)
        self.list.doubleClicked.connect(repairs.rename.trigger)
        self._hint = label(role="muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._hint.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 4)
        buttons = QGridLayout()
        buttons.setSpacing(6)
        for place, repair in enumerate(repairs.of_person):
            buttons.addWidget(tool_button(repair, "tool", with_text=True), *divmod(place, 2))
            buttons.setColumnStretch(place % 2, 1)
        self.setLayout(column(self.list, heading("Repairs"), buttons, self._hint, margins=(12, 12)))
        desk.results.summarised.connect(self._update)
        desk.results.chosen_changed.connect(self._update)
        self._update()

    def _pick(self) -> None:
        if self._following:
            return
        rows = self.list.selectionModel().selectedIndexes()
        person = self._model.people[rows[0].row()] if rows else None
        self._desk.results.choose(person.id if person else None)
        player = self._desk.player
        if person and not person.frames[0] <= player.index <= person.frames[-1]:
            player.seek(person.frames[0])

    def _update(self) -> None:
        chosen = self._desk.results.chosen
        self._following = True
        self._model.reload()
        ids = [person.id for person in self._model.people]
        if chosen not in ids:
            self.list.clearSelection()
        elif not self.list.selectionModel().isSelected(row := self._model.index(ids.index(chosen))):
            self.list.setCurrentIndex(row)
        self._following = False
        self._hint.setText(self._advice())

    def _advice(self) -> str:
        results = self._desk.results
        if not results.summary.people:
            nobody = "Nobody was found. A lower threshold, in the Model tab, may help."
            return "People appear here as they are found." if results.growing else nobody
        if results.chosen is None:
            return "Click a person, here or in the video, to measure them and mend their track."
        if self._desk.live:
            return "To mend tracks, record the camera and then open the recording."
        if not results.has_joints:
            return "This model finds boxes and no joints, so there are no angles or sides to mend."
        return (
            "Mixed up with somebody? Go to the first wrong frame and swap IDs. "
            "While paused, drag a joint to move it."
        )
