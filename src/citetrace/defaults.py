"""Defaults that the command line shows, kept where reading them does not import torch."""

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ATTENTION_MB = 256
