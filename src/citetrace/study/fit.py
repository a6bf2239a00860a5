"""From labelled files to a detector."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from citetrace.check.detector import DataFile, Detector, FittedOn, ModelIdentity
from citetrace.check.reader import Reader
from citetrace.formats.jsonl import read_all
from citetrace.records import LabelledRecord
from citetrace.study.dataset import Dataset, group_of, require_both_classes
from citetrace.study.metrics import measure
from citetrace.study.training import out_of_fold, train


def read_labelled(paths: Sequence[Path]) -> list[LabelledRecord]:
    """The records that have labels. Too few is an error now, before any model runs."""
    records = [record for path in paths for record in read_all(path, LabelledRecord) if record.labels]
    require_both_classes((group_of(r), label.support == "none") for r in records for label in r.labels)
    return records


def fit_detector(data: Dataset, reader: Reader, *, name: str, paths: Sequence[Path], credit: str | None) -> Detector:
    trained = train(data)
    model = reader.model
    folder = Path(model.name)
    return Detector(
        name=name,
        model=ModelIdentity(
            name=str(folder.resolve()) if folder.is_dir() else model.name,
            revision=model.revision,
            precision=model.precision,
            fingerprint=model.fingerprint,
        ),
        reading=reader.settings,
        fitted_on=FittedOn(
            files=[DataFile(name=path.name, sha256=hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths],
            credit=credit,
            questions=len(set(data.groups)),
            citations=len(data),
            unsupported=int(data.unsupported.sum()),
            out_of_fold=measure(data, out_of_fold(data)),
        ),
        threshold=trained.threshold,
        calibration=trained.calibration,
        classifier=trained.classifier,
    )
