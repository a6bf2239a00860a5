"""FACTUM's own pipeline, from its section 4.5."""
