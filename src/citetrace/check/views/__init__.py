"""Show results in the terminal, as pages and as tables. No view needs a model."""
