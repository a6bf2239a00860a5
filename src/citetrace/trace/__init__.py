"""Why a model gave the answer that it gave: Distributional Semantics Tracing."""
