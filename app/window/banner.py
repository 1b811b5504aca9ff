"""A strip for what the user should know, which never stops them working."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from app.window.widgets import action, button, label, row, tool_button

Offer = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""

_MOST_KEPT = 5


class Banner(QFrame):
    """Shows the newest message. Dismissing it brings back any warning that it covered."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self._messages: list[tuple[str, bool, Offer | None]] = []
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.offer = button("", self._accept)
        dismiss = tool_button(action(self, "Dismiss", self._dismiss, "clear"))
        layout = row(self.text, self.offer, dismiss, spacing=10, margins=(14, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str, warning: bool = True, offer: Offer | None = None) -> None:
        kept = [each for each in self._messages if each[0] != text and (each[1] or each[2])]
        self._messages = [*kept[-_MOST_KEPT:], (text, warning, offer)]
        self._show_newest()

    def clear(self) -> None:
        self._messages.clear()
        self.hide()

    def _accept(self) -> None:
        offer = self._messages[-1][2]
        self._dismiss()
        if offer:
            offer[1]()

    def _dismiss(self) -> None:
        del self._messages[-1:]
        self._show_newest()

    def _show_newest(self) -> None:
        self.setVisible(bool(self._messages))
        if self._messages:
            text, warning, offer = self._messages[-1]
            self.text.setText(text)
            self.offer.setText(offer[0] if offer else "")
            self.offer.setVisible(offer is not None)
            self.setProperty("tone", "warning" if warning else "info")
            self.style().polish(self)
