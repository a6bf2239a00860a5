"""Files in and out. Nothing here needs a model."""
