"""Defaults shared by several parts, kept where the command line can read them without importing torch."""

import os
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Names and commits.
VERIFIER = ("MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli", "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7")
RETRIEVER = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42")
EXAMPLE = Path(__file__).parent / "data" / "example.jsonl"
# Not an option, because other users of a machine can read a command line.
KEY_VARIABLE = "CITETRACE_API_KEY"
ATTENTION_MB = 256
RESAMPLES = 4
FALSE_ALARMS = 0.1
ESCALATED_SHARE = 0.2
# The detectors that had these names before the verifier. They read with a language model.
REREADING = {"default": "reread", "fast": "reread-fast"}

# docs/factum.md has each judge's agreement with people.
JUDGE_MODELS = {"nli": "facebook/bart-large-mnli", "chat": "HuggingFaceTB/SmolLM2-360M-Instruct"}
JUDGE_TIMEOUT, JUDGE_RETRIES, JUDGE_CONCURRENCY = 60.0, 3, 4
NLI_BASELINE = "cross-encoder/nli-deberta-v3-small"

REPORT_PROMPT = (
    "{sources}\n\nWrite a report that answers the question from the sources above. End every sentence with the one "
    "source that supports it, as in [Source: 1].\n\nQuestion: {question}"
)
# For records that do not carry the prompt that they were written to.
REPLAY_PROMPT = (
    "{sources}\n\nAnswer the question from the sources above. End each sentence with the source that "
    "supports it, as in [Source: 1].\n\nQuestion: {question}"
)


def cache_folder() -> Path:
    """Name the folder where finished work is kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "citetrace")
