"""Words and numbers as the window shows them."""

import html

from core.errors import needs_joints

NEEDS_JOINTS = needs_joints("This")


def clock(seconds: float, decimals: int = 2) -> str:
    """Such as 0:04.27, or 1:02:04.27."""
    whole, part = divmod(round(seconds * 10**decimals), 10**decimals)
    hours, minutes = divmod(whole // 60, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{whole % 60:02}" + (f".{part:0{decimals}}" if decimals else "")


def menu_text(text: str) -> str:
    """Somebody's text for a menu or a button, where & and tab would mean something."""
    return text.replace("&", "&&").replace("\t", " ")


def tip_text(text: str) -> str:
    """Somebody's text for a tooltip, which would otherwise read it as HTML."""
    return f"<p>{html.escape(text)}</p>"
