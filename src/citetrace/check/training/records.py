"""Read the records to fit or evaluate on, and refuse too few. It needs no torch, so bad input is refused at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from citetrace.check.review.decisions import ReviewedRecord, Weighted, hashes_so_far, is_review, read_review
from citetrace.errors import CitetraceError
from citetrace.io.dataframes import records_in
from citetrace.io.decoding import Warn
from citetrace.io.files import Options, read_all
from citetrace.io.library import open_library
from citetrace.io.records import LabelledRecord, Limits, Record, Support, validate
from citetrace.io.shapes import ROLES, Layout, to_native
from citetrace.io.terminal import count

# Fewer leave some fold of the nested cross-validation with a single class.
LEAST_QUESTIONS = 5
# Fewer good cases cannot set a threshold for the default budget.
LEAST_GOOD = 10


@dataclass(frozen=True)
class GivenRecords:
    """Records, and the files that they came from, if any."""

    paths: list[Path]
    records: list[LabelledRecord]

    def error(self, cause: object) -> CitetraceError:
        """Make an error that names the files."""
        return CitetraceError(f"{', '.join(map(str, self.paths))}: {cause}" if self.paths else str(cause))

    def labelled(self) -> "GivenRecords":
        """Keep the records that have labels or decisions."""
        kept = [one for one in self.records if one.labels or one.unsupported_spans is not None or decisions_of(one)]
        if not any(one.labels or decisions_of(one) for one in kept):
            raise self.error(
                "no record has `labels`; `citetrace label` adds them, and `fit --planted` needs none. "
                "After `citetrace review`, give its file of decisions"
            )
        return GivenRecords(self.paths, kept)

    def with_both_classes(self) -> "GivenRecords":
        """Keep the records that have labels, and refuse too few of either class."""
        kept = self.labelled()
        try:
            require_both_classes((group_of(r), one == "none") for r in kept.records for one in citation_supports(r))
        except CitetraceError as error:
            raise self.error(error) from None
        return kept

    def with_enough_questions(self) -> "GivenRecords":
        """Refuse too few questions to hold some out."""
        if (questions := len(set(map(group_of, self.records)))) < LEAST_QUESTIONS:
            raise self.error(f"{questions} questions are too few; give {LEAST_QUESTIONS} or more")
        return self

    def with_enough_good(self) -> "GivenRecords":
        """Keep the records that have labels, and refuse too few good cases to move a threshold."""
        kept = self.labelled()
        citations = [group_of(r) for r in kept.records for one in citation_supports(r) if one != "none"]
        claims = [group_of(r) for r in kept.records for one in decisions_of(r) if one.decision.verdict == "supported"]
        if not any(len(good) >= LEAST_GOOD and len(set(good)) >= LEAST_QUESTIONS for good in (citations, claims)):
            most = max(citations, claims, key=len)
            raise self.error(
                f"too few labels: good citations or claims: {len(most)}, in {count(len(set(most)), 'question')}; "
                f"at least {LEAST_GOOD} in {LEAST_QUESTIONS} questions are needed"
            )
        return kept


def learned_from(paths: Sequence[Path], hashes: Collection[str]) -> Path | None:
    """Find a file that has one of these hashes, or had it before lines were added."""
    return next((path for path in paths if path.is_file() and any(one in hashes for one in hashes_so_far(path))), None)


def require_known(names: Iterable[str], known: Collection[str], kind: str) -> None:
    """Refuse a name that is not among the choices."""
    for name in names:
        if name not in known:
            raise CitetraceError(f"unknown {kind} '{name}'; use {', '.join(known)}")


def reading_options(
    sources: str | Path | None,
    fields: Mapping[str, str] | None,
    first_id: int,
    limits: Mapping[str, int] | None,
    warn: Warn,
) -> Options:
    """Validate the arguments of a public function that say how to read records."""
    require_known(fields or (), ROLES, "field")
    library = open_library(Path(sources), Limits.of(limits), warn) if sources else None
    return Options(Layout(fields or {}, first_id, library), Limits.of(limits), warn)


def read_given(given: Any, options: Options | None = None) -> GivenRecords:
    """Read a path, a DataFrame, or an iterable of paths and records in any known shape."""
    options = options or Options()
    if isinstance(given, Mapping) or not isinstance(given, Iterable | PathLike):
        raise CitetraceError(f"give a path or an iterable of records, not a {type(given).__name__}")
    paths, records = list[Path](), list[LabelledRecord]()
    for number, one in enumerate([given] if isinstance(given, str | PathLike) else records_in(given), start=1):
        if isinstance(one, str | PathLike):
            paths.append(Path(one))
            records += _of_file(paths[-1], options)
        else:
            records += _of_record(one, number, options.layout)
    return GivenRecords(paths, records)


def _of_file(path: Path, options: Options) -> Sequence[LabelledRecord]:
    if not is_review(path):
        return read_all(path, LabelledRecord, options)
    review = read_review(path, options.warn)
    records = review.records()
    advice = "a review counts once it has a decision on a flag, a doubtful case and a pass"
    if not records:
        raise CitetraceError(f"{path}: too few decisions; {advice}")
    if waiting := len(review.verdicts()) - sum(len(record.decisions) for record in records):
        options.warn(f"{path}: decisions left out: {waiting}; for each set of results, {advice}")
    return records


def _of_record(data: Any, number: int, layout: Layout) -> Iterator[LabelledRecord]:
    if isinstance(data, Mapping) and data.get("error") and data.get("answer") is None:
        return  # what an earlier step gave in place of a record
    try:
        yield data if isinstance(data, LabelledRecord) else validate(to_native(data, layout), LabelledRecord)
    except CitetraceError as error:
        raise CitetraceError(f"record {number}: {error}") from None


def read_labelled(paths: Sequence[Path], options: Options | None = None) -> list[LabelledRecord]:
    """Read the records that have labels. Refuse too few now, before any model runs."""
    return read_given(paths, options).with_both_classes().records


def decisions_of(record: LabelledRecord) -> list[Weighted]:
    """List a review's decisions on a record."""
    return record.decisions if isinstance(record, ReviewedRecord) else []


def citation_supports(record: LabelledRecord) -> list[Support]:
    """List what a record's labels, or a review's decisions, say of its citations."""
    decided = [support for one in decisions_of(record) for support in one.decision.citations.values()]
    return [*(label.support for label in record.labels), *decided]


def group_of(record: Record) -> str:
    """Name the question that a record answers, so that folds can keep it on one side."""
    group = record.group if isinstance(record, LabelledRecord) else None
    return group or record.question.strip().casefold() or record.answer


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
