"""The paper's four stages, DSS, the landmark layers and repairs."""
