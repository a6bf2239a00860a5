"""Fitting and measuring."""
