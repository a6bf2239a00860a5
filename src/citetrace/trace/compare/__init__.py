"""Measure DST beside other explanation methods."""
