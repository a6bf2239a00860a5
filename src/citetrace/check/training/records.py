"""Read the records to fit or evaluate on, and refuse too few. It needs no torch, so bad input is refused at once."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from citetrace.errors import CitetraceError
from citetrace.io.files import Options, read_all
from citetrace.io.records import LabelledRecord

# Fewer leave some fold of the nested cross-validation with a single class.
LEAST_QUESTIONS = 5


def read_labelled(paths: Sequence[Path], options: Options | None = None) -> list[LabelledRecord]:
    """Read the records that have labels. Refuse too few now, before any model runs."""
    read = (record for path in paths for record in read_all(path, LabelledRecord, options))
    records = [record for record in read if record.labels or record.unsupported_spans is not None]
    names = ", ".join(map(str, paths))
    if not any(record.labels for record in records):
        raise CitetraceError(
            f"{names}: no record has `labels`; `citetrace label` adds them, and `fit --planted` needs none"
        )
    try:
        require_both_classes((group_of(r), label.support == "none") for r in records for label in r.labels)
    except CitetraceError as error:
        raise CitetraceError(f"{names}: {error}") from None
    return records


def read_for_planting(paths: Sequence[Path], options: Options | None = None) -> list[LabelledRecord]:
    """Read records that need no labels. Refuse too few questions."""
    records = [record for path in paths for record in read_all(path, LabelledRecord, options)]
    if (questions := len(set(map(group_of, records)))) < LEAST_QUESTIONS:
        raise CitetraceError(
            f"{', '.join(map(str, paths))}: {questions} questions are too few; give {LEAST_QUESTIONS} or more"
        )
    return records


def group_of(record: LabelledRecord) -> str:
    """Name the question that a record answers, so that folds can keep it on one side."""
    return record.group or record.question.strip().casefold() or record.answer


def require_both_classes(labelled: Iterable[tuple[str, bool]]) -> None:
    """Refuse too few labels. `labelled` pairs each citation's question with whether it is unsupported."""
    distinct = set(labelled)
    bad = sum(unsupported for _, unsupported in distinct)
    good = len(distinct) - bad
    if min(bad, good) < LEAST_QUESTIONS:
        raise CitetraceError(
            f"too few labels: {bad} questions have an unsupported citation and {good} a supported one; "
            f"at least {LEAST_QUESTIONS} of each are needed"
        )
