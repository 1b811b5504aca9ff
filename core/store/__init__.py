"""Results and edits, kept in one SQLite file for each analysis as they are made."""

from core.store.library import open_clip_results, open_live_results, repaired_elsewhere
from core.store.store import Store

__all__ = ["Store", "open_clip_results", "open_live_results", "repaired_elsewhere"]
