"""FACTUM's tables and figures, for any labelled file."""
