"""The prompts that `compare` runs on."""
