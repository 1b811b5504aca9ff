"""One module a format. ``core.export.formats.export`` is the way in."""
