"""How a recording is filtered and scaled."""

from dataclasses import dataclass

from core.errors import UserError

LIMITS = {
    "max_gap_s": ("The longest gap to fill, in seconds,", 0.0, 5.0),
    "cutoff_hz": ("The smoothing cutoff, in Hz,", 0.5, 100.0),
    "slow_motion": ("The slow-motion factor", 0.01, 100.0),
    "metres_per_pixel": ("The scale, in metres a pixel,", 1e-6, 100.0),
}
"""What each number is called, and the least and the most that it may be."""


@dataclass(frozen=True)
class Settings:
    """The defaults suit a file. Durations and frequencies are in real time."""

    mend_flips: bool = True
    """Put back limbs that the model exchanged for a moment. Doubtful cases are left alone."""
    max_gap_s: float = 0.0
    """Fill gaps up to this long. Raising it invents more of the motion; 0 fills none."""
    smooth: bool = True
    cutoff_hz: float = 6.0
    """Where smoothing halves the power. Raising it keeps faster motion, and more jitter."""
    slow_motion: float = 1.0
    """How many times slower than life the video plays: 8 for 240 frames/s played at 30."""
    metres_per_pixel: float | None = None

    def __post_init__(self) -> None:
        for name, (title, least, most) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise UserError(f"{title} must be from {least:g} to {most:g}, not {value:g}")


LIVE = Settings(mend_flips=False, smooth=False)
"""For cameras and streams: the tracker has smoothed them, and what was shown stays as it was."""
