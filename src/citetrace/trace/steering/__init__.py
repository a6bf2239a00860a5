"""Learn an intervention that mends a kind of error, keep it, and apply it."""
