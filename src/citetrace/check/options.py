"""How to check, as plain values that the command line can hand to a worker or a server."""

from dataclasses import dataclass, field
from pathlib import Path

from citetrace.check.escalation import Endpoint
from citetrace.check.intake import Intake
from citetrace.defaults import ATTENTION_MB


@dataclass(frozen=True)
class CheckOptions:
    """`Checker` describes each."""

    detector: str | Path = "default"
    max_false_alarms: float | None = None
    citations_only: bool = False
    intake: Intake = field(default_factory=Intake)
    device: str = "auto"
    precision: str | None = None
    attention_mb: float = ATTENTION_MB
    escalate: Endpoint | None = None
