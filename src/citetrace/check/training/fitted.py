"""A detector that has been fitted and is still to be saved."""

from dataclasses import dataclass, field
from pathlib import Path

from citetrace.check.detector import Detector
from citetrace.check.training.outcome import Adaptation, FitReport


@dataclass(frozen=True)
class FittedDetector:
    """What `fit` gives: a `report` of its figures, and a detector to `save`."""

    report: FitReport
    _detector: Detector = field(repr=False)
    _probes: bytes | None = field(repr=False)

    def save(self, path: str | Path) -> Path:
        """Write the detector, which takes the file's name, and give its path. A verifier's probes go beside it."""
        path = Path(path)
        write_detector(self._detector.model_copy(update={"name": path.stem}), self._probes, path)
        return path


def with_report(detector: Detector, probes: bytes | None, adaptation: Adaptation | None = None) -> FittedDetector:
    """Describe a new detector."""
    threshold = detector.thresholds().citation
    report = FitReport(**vars(detector.fitted_on), signals=detector.signals, threshold=threshold, adaptation=adaptation)
    return FittedDetector(report, detector, probes)


def probes_of(detector: Path) -> Path:
    """Name the file that holds a detector's probes."""
    return detector.with_name(f"{detector.name.removesuffix('.json')}.safetensors")


def write_detector(detector: Detector, probes: bytes | None, output: Path) -> None:
    """Write the detector's file, and its probes beside it."""
    if detector.verifier and probes:
        probes_of(output).write_bytes(probes)
        file = detector.verifier.probes.model_copy(update={"name": probes_of(output).name})
        detector = detector.model_copy(update={"verifier": detector.verifier.model_copy(update={"probes": file})})
    output.write_text(detector.to_json(), encoding="utf-8")
