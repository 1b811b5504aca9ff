"""Tracking files with no window: which jobs there are, one job, and where jobs run."""
