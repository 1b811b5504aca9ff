"""Switches for the overlay's layers, the mirror and the theme."""

from dataclasses import asdict
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from app.window.desk import Desk
from app.window.overlay import Layers
from app.window.preferences import Preferences
from app.window.text import NEEDS_JOINTS
from app.window.theme import THEME_CHOICES, apply_theme
from app.window.widgets import action, allow, recolour_icons, switch

_LAYERS = {
    "skeleton": ("Skeleton", "Joints and limbs. The left side's joints are white"),
    "labels": ("IDs", "Each person's ID or name"),
    "centers": ("Centers", "Each person's center"),
    "parts": ("Parts", "The part points, with the hops from the center and on to the joints"),
    "boxes": ("Boxes", "A box around each person"),
    "angles": ("Angles", "The angle that the plot shows, for the chosen person or for everybody"),
    "trails": ("Trails", "The last second's path of the wrists and ankles"),
}


class ViewActions(QObject):
    def __init__(self, window: QWidget, desk: Desk, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._desk, self._preferences = window, desk, preferences
        self.layers: dict[str, QAction] = {}
        for number, (name, default) in enumerate(asdict(Layers()).items(), 1):
            text, tip = _LAYERS[name]
            layer = action(self, text, self._switch, "", str(number), tip)
            self.layers[name] = switch(layer, preferences.flag(f"layers/{name}", default))
        tip = "Mirror the view. The results are never mirrored"
        self.mirror = action(self, "&Mirror", icon="mirror", keys="M", tip=tip)
        switch(self.mirror)
        self.themes = QMenu("&Theme", window)
        group = QActionGroup(self)
        for choice in THEME_CHOICES:
            entry = action(group, choice.capitalize(), partial(self.set_theme, choice))
            self.themes.addAction(switch(entry, choice == preferences.theme()))
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._restyle)
        desk.results.summarised.connect(self._update)
        self._switch()

    def set_theme(self, choice: str) -> None:
        self._preferences.setValue("theme", choice)
        self._restyle()

    def _restyle(self) -> None:
        apply_theme(self._window, self._preferences.theme())
        recolour_icons(self._window)

    def _switch(self) -> None:
        states = {name: layer.isChecked() for name, layer in self.layers.items()}
        for name, state in states.items():
            self._preferences.setValue(f"layers/{name}", state)
        self._desk.screen.change_look(layers=Layers(**states))

    def _update(self) -> None:
        allow(self.layers["angles"], None if self._desk.results.has_joints else NEEDS_JOINTS)
