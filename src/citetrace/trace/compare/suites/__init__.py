"""Sets of prompts with known answers."""
