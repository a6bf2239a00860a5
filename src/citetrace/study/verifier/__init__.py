"""Fitting a detector that has a verifier."""
