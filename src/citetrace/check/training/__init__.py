"""Fit and calibrate detectors."""
