"""The steps that make the embedded model, each run as ``python -m recipes.NAME``."""
