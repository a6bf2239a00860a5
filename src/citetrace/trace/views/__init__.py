"""Show traces and comparisons in the terminal, as pages and as figures. No view needs a model."""
