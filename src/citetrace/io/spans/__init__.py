"""Exported OpenInference and Langfuse traces, as records."""
