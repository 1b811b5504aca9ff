"""Edits, filters and measurements, applied on top of raw results that never change."""
