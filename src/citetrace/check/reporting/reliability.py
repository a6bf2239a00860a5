"""How often the detector behind some results is itself wrong."""

from collections.abc import Iterable, Iterator

from citetrace.check.detector import Detector, load_detector
from citetrace.check.result import DetectorStamp
from citetrace.defaults import REREADING
from citetrace.errors import CitetraceError
from citetrace.stats import Estimate

_SHIPPED = (*REREADING, *REREADING.values(), "factum")
ERROR_RATES = {
    "false_alarms": "Good citations flagged",
    "recall": "Faulty citations flagged",
    "claim_false_alarms": "Good claims flagged",
    "claim_recall": "Faulty claims flagged",
    "planted_false_alarms": "Untouched citations flagged",
    "planted_recall": "Planted faults flagged",
}


class Reliability(DetectorStamp):
    """A detector, with its figures on held-out folds of its own training data; None if its file is not at hand."""

    error_rates: dict[str, Estimate] | None = None
    measured_at: float | None = None  # the threshold for citations that they hold for

    @property
    def caveat(self) -> str:
        """What the figures can and cannot say of these results."""
        if self.error_rates is None:
            return "Its own error rates are not known here: `report` and `diff` take its file as --detector."
        if not self.error_rates:
            return "Its file holds no error rates. `citetrace evaluate` measures them on labelled answers."
        elsewhere = f" They hold at a threshold of {self.measured_at:.2f}, and these results used another."
        return (
            "These were measured on held-out folds of the detector's own training data, not on these answers, where "
            "they may be worse. The rates count its verdicts: they are not corrected for its errors, and their "
            "intervals leave those out." + elsewhere * (self.measured_at != self.threshold)
        )


def reliability(stamps: Iterable[DetectorStamp], given: Detector | None = None) -> list[Reliability]:
    """Find each stamp's detector by its hash, among the shipped ones and the one that is given."""
    stamps = list(stamps)
    if given and stamps and all(stamp.hash != given.hash for stamp in stamps):
        raise CitetraceError(f"the results are from detector {stamps[0].hash}, and --detector is {given.hash}")
    found = []
    for stamp in stamps:
        described = Reliability(**stamp.model_dump())
        if detector := next((one for one in _candidates(stamp, given) if one.hash == stamp.hash), None):
            figures = detector.fitted_on.out_of_fold
            wanted = [name for name in ERROR_RATES if stamp.claim_threshold is not None or "claim" not in name]
            rates = {name: figures[name] for name in wanted if name in figures}
            update = {"error_rates": rates, "measured_at": detector.thresholds().citation}
            described = described.model_copy(update=update)
        found.append(described)
    return found


def _candidates(stamp: DetectorStamp, given: Detector | None) -> Iterator[Detector]:
    if given:
        yield given
    if stamp.name in _SHIPPED:
        yield load_detector(stamp.name)
    if stamp.name in REREADING:  # what the name stood for in earlier results
        yield load_detector(REREADING[stamp.name])
