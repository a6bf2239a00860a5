"""Pure functions from tensors and text to scores."""
