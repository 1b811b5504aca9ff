"""The window, and the overlay renderer that it shares with the exported video."""
