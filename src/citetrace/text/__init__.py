"""Markers, sentences and words. Nothing here needs a model."""
