"""The paper's four stages, DSS, the landmark layers, the failure classes and the repairs."""
