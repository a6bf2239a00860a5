"""Which citations should not be trusted."""
