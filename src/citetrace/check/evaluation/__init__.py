"""Cross-validate detectors, and make the FACTUM paper's tables and figures."""
