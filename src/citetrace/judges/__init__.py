"""Ask a language model about a claim, and keep its answers."""
