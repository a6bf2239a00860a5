"""The ways of scoring a claim against its sources."""
