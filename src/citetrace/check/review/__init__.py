"""Draw claims for a person to decide, and keep the decisions."""
