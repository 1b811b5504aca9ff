"""The repairs, as actions on the chosen person at the playhead or over the marked range."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from app.window.desk import Desk
from app.window.icons import swatch
from app.window.results import same_person
from app.window.text import NEEDS_JOINTS, menu_text
from app.window.widgets import action, allow
from core.analysis.doubts import next_doubt
from core.analysis.edits import END
from core.analysis.view import Person
from core.analysis.workbench import Workbench
from core.poses import Poses

_MOST_OFFERED = 15
_DOUBTS = {
    "crossing": "{} cross here: check that they keep their IDs",
    "gap": "{} returns here after a gap: check that it is the same person",
    "jump": "{} jumps here: check that it is the same person",
    "join": "{} was joined from two tracks here: check that it is the same person",
}


class Repairs(QObject):
    explained = Signal(str)
    """Why the moment at the playhead is doubtful, or what was just done."""

    def __init__(self, window: QWidget, desk: Desk) -> None:
        super().__init__(window)
        self._window, self._results, self._player = window, desk.results, desk.player
        self._screen = desk.screen
        make, standard, edit = partial(action, self), QKeySequence.StandardKey, desk.results.edit
        self.undo = make("&Undo", partial(edit, Workbench.undo), "undo", standard.Undo)
        self.redo = make("&Redo", partial(edit, Workbench.redo), "redo", "Ctrl+Shift+Z; Ctrl+Y")
        self.rename = make("&Name…", self._rename, "rename", "F2", "Name this person")
        tip = "Exchange two people's IDs over the marked range, or else from here on"
        self.swap = self._with_menu(make("&Swap IDs", icon="swap", tip=tip), self._list_swaps)
        tip = "Join another track to this person"
        self.merge = self._with_menu(make("&Merge", icon="merge", tip=tip), self._list_merges)
        self.split = make("S&plit", self._split, "split", "S", "Give a new ID from here on")
        tip = "Delete this person over the marked range, or else everywhere"
        self.delete = make("&Delete", self._delete, "delete", "Del; Backspace", tip)
        tip = "Exchange left and right over the marked range, or else in this frame"
        self.sides = self._with_menu(make("&Left/right", icon="sides", tip=tip), self._list_sides)
        self.of_person = [self.rename, self.swap, self.merge, self.split, self.sides, self.delete]
        tip = "Go to the next crossing, gap or jump"
        self.next_doubt = make("Ne&xt doubt", self._go_to_doubt, "doubt", "N", tip)
        back = partial(self._go_to_doubt, backwards=True)
        self.previous_doubt = make("Pre&vious doubt", back, keys="Shift+N")
        self.nobody = make("Choose n&obody", partial(desk.results.choose, None), keys="Esc")
        for changed in (desk.results.summarised, desk.results.chosen_changed, desk.changed):
            changed.connect(self._update)
        self._update()

    def move_joint(self, person: int, joint: int, position: tuple[float, float] | None) -> None:
        """With no position, the joint is marked as unseen."""
        if shot := self._screen.shot:
            frame = shot.frame.index
            self._results.edit(lambda bench: bench.move_joint(person, frame, joint, position))

    def _with_menu(self, owner: QAction, fill: Callable[[QMenu, int], None]) -> QAction:
        menu = QMenu(self._window)

        def refill() -> None:
            self._player.pause()
            menu.clear()
            if self._results.chosen is not None:
                fill(menu, self._results.chosen)

        menu.aboutToShow.connect(refill)
        owner.setMenu(menu)
        return owner

    def _apply(self, change: Callable[..., object], *details: object) -> None:
        """Call a ``Workbench`` method for the chosen person."""
        person, bench = self._results.chosen, self._results.bench
        if bench and person and self._results.edit(lambda _: change(bench, person, *details)):
            keys = self.undo.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            self.explained.emit(f"{bench.undo_title}: done. {keys} takes it back")

    def _rename(self) -> None:
        if (person := self._results.chosen) is not None:
            name, accepted = QInputDialog.getText(
                self._window,
                "Name",
                f"A name for person {person}:",
                text=self._results.names.get(person, ""),
            )
            if accepted:
                self._apply(Workbench.rename, name)

    def _split(self) -> None:
        self._apply(Workbench.split, self._player.index)

    def _delete(self) -> None:
        self._apply(Workbench.delete, *(self._player.marks or (0, END)))

    def _title(self, menu: QMenu, text: str, otherwise: str) -> None:
        marks = self._player.marks
        scope = f"in frames {marks[0]} to {marks[1]}" if marks else otherwise
        menu.addAction(text.format(scope)).setEnabled(False)

    def _list_swaps(self, menu: QMenu, person: int) -> None:
        index = self._player.index
        self._title(menu, "Swap IDs {}, with", f"from frame {index} on")
        first, last = self._player.marks or (index, END)
        self._list_others(
            menu, person, lambda other: self._apply(Workbench.swap, other, first, last)
        )

    def _list_merges(self, menu: QMenu, person: int) -> None:
        menu.addAction("The same person as").setEnabled(False)
        self._list_others(menu, person, partial(self._apply, Workbench.merge), apart_first=True)

    def _list_others(
        self, menu: QMenu, person: int, run: Callable[[int], None], apart_first: bool = False
    ) -> None:
        """The people nearest in time, then in place, or first those never seen with ``person``."""
        people, index = self._results.summary.people, self._player.index
        apart = self._distances_from(person)
        others = [other for other in people.values() if other.id != person]
        others.sort(key=lambda other: (np.abs(other.frames - index).min(), apart.get(other.id, 0)))

        def together(other: Person) -> bool:
            return person in people and bool(np.isin(other.frames, people[person].frames).any())

        def pick(other: Person) -> None:
            """Linking may have changed the IDs while the menu was open."""
            if analysis := self._results.analysis:
                run(same_person(other, analysis))

        others = others[: 3 * _MOST_OFFERED]
        for other in (sorted(others, key=together) if apart_first else others)[:_MOST_OFFERED]:
            text = f"{menu_text(other.label)}\tframes {other.frames[0]} to {other.frames[-1]}"
            entry = action(menu, text, partial(pick, other))
            entry.setIcon(swatch(other.id))
            menu.addAction(entry)
        if not others:
            menu.addAction("There is nobody else").setEnabled(False)

    def _distances_from(self, person: int) -> dict[int, float]:
        """How far the others on show are from a person, if that person is on show too."""
        poses = self._screen.shot.scene.poses if self._screen.shot else Poses.empty()
        own = poses.centers[poses.ids == person]
        return (
            {i: math.dist(at, own[0]) for i, at in zip(poses.ids, poses.centers, strict=True)}
            if len(own)
            else {}
        )

    def _list_sides(self, menu: QMenu, _person: int) -> None:
        self._title(menu, "Swap left and right {}", "in this frame")
        frames = self._player.marks or (self._player.index,) * 2
        for text, part in (("Whole body", "all"), ("Legs", "legs"), ("Arms", "arms")):
            swap = partial(self._apply, Workbench.swap_sides, *frames, part)
            menu.addAction(action(menu, text, swap))

    def _go_to_doubt(self, backwards: bool = False) -> None:
        doubts, chosen = self._results.summary.doubts, self._results.chosen
        around = END if backwards else -1
        doubt = next_doubt(doubts, self._player.index, backwards, chosen) or next_doubt(
            doubts, around, backwards, chosen
        )
        if doubt:
            self._player.pause()
            self._player.seek(doubt.frame)
            people = " and ".join(map(self._results.label, doubt.people))
            self.explained.emit(_DOUBTS[doubt.kind].format(people))

    def _update(self) -> None:
        results, bench = self._results, self._results.bench
        unchosen = "Choose a person first" if results.chosen is None else None
        live = None if self._player.clip else "Repairs need a video: record one, then open it"
        for each in (self.swap, self.merge, self.split, self.delete):
            allow(each, live or unchosen)
        allow(self.rename, unchosen)
        allow(self.sides, live or (unchosen if results.has_joints else NEEDS_JOINTS))
        doubtful = any(results.chosen in (None, *doubt.people) for doubt in results.summary.doubts)
        for each in (self.next_doubt, self.previous_doubt):
            allow(each, live or (None if doubtful else "No doubtful moment was found"))
        title = bench.undo_title if bench else None
        self.undo.setEnabled(title is not None)
        self.undo.setText(f"&Undo {title[0].lower()}{title[1:]}" if title else "&Undo")
        self.redo.setEnabled(bool(bench and bench.can_redo))
        self.nobody.setEnabled(unchosen is None)
