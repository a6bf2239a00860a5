"""Pure functions from tensors and text to the numbers that detectors weigh."""
