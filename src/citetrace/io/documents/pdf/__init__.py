"""Rebuild a PDF's paragraphs and tables from where its letters stand. Start with `read` in reader.py."""
