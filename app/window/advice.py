"""Offers the model or the quality that suits this computer better than the one in use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from app.window.banner import Banner
from app.window.desk import Desk
from app.window.preferences import Preferences
from app.window.screen import Shot
from core.inference.catalogue import MODELS

_FOR_CUDA = "dla34"
_SMOOTH_RATE = 15
_PATIENCE = 20
"""Painted frames in a row that must be slow, so that a hiccup brings no advice."""


class Advice(QObject):
    def __init__(
        self, desk: Desk, banner: Banner, preferences: Preferences, use: Callable[[str], None]
    ) -> None:
        super().__init__(banner)
        self._desk, self._banner, self._preferences, self._use = desk, banner, preferences, use
        self._slow_frames = self._dropped = 0
        self._offered_fast = False
        desk.changed.connect(self._consider_gpu)
        desk.screen.painted.connect(self._consider_fast)
        self._consider_gpu()

    def _consider_gpu(self) -> None:
        desk = self._desk
        on_cuda = desk.session and desk.session.device.startswith("CUDA")
        if on_cuda and desk.choice.model == "lite" and not self._preferences.flag("offered_model"):
            self._preferences.setValue("offered_model", True)
            name = MODELS[_FOR_CUDA].label
            text = f"This computer's GPU can run {name}, a more accurate model."
            self._offer(text, f"Use {name}…", partial(self._use, _FOR_CUDA))

    def _consider_fast(self, shot: Shot) -> None:
        desk, choice = self._desk, self._desk.choice
        could_help = desk.live and choice.model == "lite" and choice.quality != "fast"
        if self._offered_fast or not could_help:
            return
        # A camera that is slow itself, as in dim light, drops nothing.
        dropping = shot.in_sequence and desk.screen.dropped > self._dropped
        self._dropped = desk.screen.dropped
        pace = desk.screen.pace()
        slow = dropping and pace is not None and pace[0] < _SMOOTH_RATE
        self._slow_frames = self._slow_frames + 1 if slow else 0
        if self._slow_frames >= _PATIENCE and self._banner.isHidden() and not desk.recording:
            self._offered_fast = True
            text = "Most frames are being dropped. Fast is smoother, but misses more small people."
            self._offer(text, "Use Fast", self._use_fast)

    def _use_fast(self) -> None:
        self._desk.use_model(replace(self._desk.choice, quality="fast"), self._desk.threshold)

    def _offer(self, text: str, button: str, change: Callable[[], None]) -> None:
        def accept() -> None:
            if self._desk.recording:
                self._banner.say("Stop recording to change the model.", True, (button, accept))
            else:
                change()

        self._banner.say(text, False, (button, accept))
