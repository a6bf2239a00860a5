"""Say which citations in a RAG answer should not be trusted, and why a model gave a wrong answer.

The names in `__all__` are the public interface; submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from citetrace.check.checker import Checker
    from citetrace.check.evaluate import evaluate
    from citetrace.check.evaluation.evaluation import Evaluation
    from citetrace.check.export import read_signals
    from citetrace.check.fit import fit
    from citetrace.check.labelling.label import label
    from citetrace.check.labelling.labelled import Labelled
    from citetrace.check.result import Result
    from citetrace.check.views.dataframes import to_frame
    from citetrace.client import Client
    from citetrace.errors import CitetraceError
    from citetrace.io.records import Failure
    from citetrace.trace.causes.causes import causes
    from citetrace.trace.causes.report import Causes
    from citetrace.trace.compare.comparison import Comparison
    from citetrace.trace.compare.request import compare
    from citetrace.trace.steering.fix import Fix
    from citetrace.trace.steering.steer import steer
    from citetrace.trace.stored import read_traces
    from citetrace.trace.trace import Trace
    from citetrace.trace.tracer import Tracer

__all__ = [
    "Causes",
    "Checker",
    "CitetraceError",
    "Client",
    "Comparison",
    "Evaluation",
    "Failure",
    "Fix",
    "Labelled",
    "Result",
    "Trace",
    "Tracer",
    "causes",
    "compare",
    "evaluate",
    "fit",
    "label",
    "read_signals",
    "read_traces",
    "steer",
    "to_frame",
]

# Imported on first use, because torch takes seconds.
_HOMES = {
    "Causes": "trace.causes.report",
    "Checker": "check.checker",
    "CitetraceError": "errors",
    "Client": "client",
    "Comparison": "trace.compare.comparison",
    "Evaluation": "check.evaluation.evaluation",
    "Failure": "io.records",
    "Fix": "trace.steering.fix",
    "Labelled": "check.labelling.labelled",
    "Result": "check.result",
    "Trace": "trace.trace",
    "Tracer": "trace.tracer",
    "causes": "trace.causes.causes",
    "compare": "trace.compare.request",
    "evaluate": "check.evaluate",
    "fit": "check.fit",
    "label": "check.labelling.label",
    "read_signals": "check.export",
    "read_traces": "trace.stored",
    "steer": "trace.steering.steer",
    "to_frame": "check.views.dataframes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'citetrace' has no attribute '{name}'")
    try:
        return getattr(import_module(f"citetrace.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("citetrace."):
            raise
        raise ImportError(f"{name} needs all of citetrace, and only its client is installed") from None


def __dir__() -> list[str]:
    return __all__
