"""The play controls and the timeline under the video."""

from functools import partial

import numpy as np
from PySide6.QtGui import QAction

from app.window.desk import Desk
from app.window.player import SPEEDS
from app.window.results import last_analysed
from app.window.text import clock
from app.window.timeline import Contents, Lane, Timeline
from app.window.widgets import Panel, action, combo_box, label, row, set_icon, switch, tool_button

_BIG_STEP = 10


class Transport(Panel):
    """The bar of buttons. It also keeps ``timeline``, which is laid out elsewhere, up to date."""

    def __init__(self, desk: Desk, next_doubt: QAction) -> None:
        super().__init__()
        self._desk, self._player = desk, (player := desk.player)
        self.timeline = timeline = Timeline()
        make = partial(action, self)
        self.play = make("&Play", desk.toggle_playing, "play", "Space", "Play or pause")
        start = make("Go to the start", partial(self._go_to_end, 0), "start", "Home")
        end = make("Go to the end", partial(self._go_to_end, -1), "end", "End")
        back = make("Previous frame", partial(player.step, -1), "back", "Left")
        forward = make("Next frame", partial(player.step, 1), "forward", "Right")
        self.loop = make("Loop", self._set_looping, "loop", tip="Start again at the end")
        switch(self.loop, player.looping)
        marks = [
            make("Mark in", player.mark_in, "in", "I", "Start the range here"),
            make("Mark out", player.mark_out, "out", "O", "End the range here"),
            make("Clear the range", partial(player.mark, None), "clear", "X"),
        ]
        zooms = [
            make("Zoom the timeline out", partial(timeline.zoom, 0.5), "zoom-out", "-"),
            make("Zoom the timeline in", partial(timeline.zoom, 2), "zoom-in", "+; ="),
        ]
        self.groups = [
            [
                self.play,
                make("Play backwards, faster", partial(player.shuttle, -1), keys="J"),
                make("Stop", player.pause, keys="K"),
                make("Play forwards, faster", partial(player.shuttle, 1), keys="L"),
                self.loop,
            ],
            [
                *(back, forward),
                make("Ten frames back", partial(player.step, -_BIG_STEP), keys="Shift+Left"),
                make("Ten frames on", partial(player.step, _BIG_STEP), keys="Shift+Right"),
                *(start, end),
            ],
            marks,
            zooms,
        ]
        """The actions, as the menu groups them."""
        self._clear = marks[-1]
        self._time, self._frame = label(), label(role="muted")
        self._speed = combo_box("Speed", [f"{speed:g}\N{MULTIPLICATION SIGN}" for speed in SPEEDS])
        self._speed.setToolTip("Playback speed")
        self._speed.activated.connect(lambda place: player.set_speed(SPEEDS[place]))
        place = row(self._time, self._frame, margins=(10, 0))
        steps, ranges, zooming = (
            row(*map(tool_button, group), spacing=1)
            for group in ((start, back, self.play, forward, end), marks, zooms)
        )
        doubt = tool_button(next_doubt, with_text=True)
        doubt.setMinimumWidth(32)
        pace = row(self._speed, tool_button(self.loop), spacing=4)
        self.setLayout(
            row(steps, place, None, doubt, pace, ranges, zooming, spacing=8, margins=(8, 5))
        )
        timeline.sought.connect(player.seek_time)
        timeline.range_marked.connect(self._mark)
        timeline.person_picked.connect(desk.results.choose)
        player.moved.connect(self._show_position)
        for changed in (desk.changed, player.changed):
            changed.connect(self._show_state)
        for changed in (player.changed, desk.results.summarised, desk.results.chosen_changed):
            changed.connect(self._fill_timeline)
        self._show_state()

    def _go_to_end(self, end: int) -> None:
        if clip := self._player.clip:
            self._player.seek_time(clip.times[end])

    def _set_looping(self) -> None:
        self._player.looping = self.loop.isChecked()

    def _mark(self, start: float, end: float) -> None:
        if clip := self._player.clip:
            self._player.mark((clip.index_at(start), clip.index_at(end)))

    def _show_state(self) -> None:
        clip, playing = self._player.clip, self._desk.playing
        for group in self.groups:
            for each in group:
                each.setEnabled(clip is not None)
        self.play.setEnabled(self._desk.session is not None)
        self.play.setText("&Pause" if playing else "&Play")
        set_icon(self.play, "pause" if playing else "play")
        self._clear.setEnabled(self._player.marks is not None)
        self._speed.setCurrentIndex(SPEEDS.index(self._player.speed))
        if clip:
            # Fixed sizes spare the whole window a new layout at every frame.
            measure = self.fontMetrics().size
            self._time.setFixedSize(measure(0, f"{clock(clip.times[-1])} / " * 2))
            self._frame.setFixedSize(measure(0, f"frame {len(clip)}0"))
            self._show_position()

    def _show_position(self) -> None:
        if clip := self._player.clip:
            self._time.setText(f"{clock(self._player.time_s)} / {clock(clip.times[-1])}")
            self._frame.setText(f"frame {self._player.index}")
            self.timeline.show_playhead(self._player.time_s)

    def _fill_timeline(self) -> None:
        clip, results, marks = self._player.clip, self._desk.results, self._player.marks
        if clip is None:
            self.timeline.show_contents(Contents())
            return
        summary = results.summary
        edges = np.append(clip.times, clip.times[-1] + 1 / clip.frame_rate)
        lanes = [
            Lane(person.id, person.label, edges[person.spans + np.array([0, 1])])
            for person in summary.people.values()
        ]
        doubts = [d.frame for d in summary.doubts if results.chosen in (None, *d.people)]
        self.timeline.show_contents(
            Contents(
                duration=edges[-1],
                analysed=edges[last_analysed(summary.analysis) + 1],
                lanes=lanes,
                doubts=clip.times[np.array(doubts, int)],
                marked=(edges[marks[0]], edges[marks[1] + 1]) if marks else None,
                chosen=results.chosen,
            )
        )
