"""Presets: their format, the catalogue, model cards, loading and saving."""
