"""`label`: have a judge, or people, say whether each cited source attests its sentence."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from citetrace import defaults
from citetrace.check.answers import RecordParser
from citetrace.check.evaluation.report import LabelReport
from citetrace.check.labelling import labels
from citetrace.check.labelling.agreement import agreements, stability
from citetrace.check.labelling.judging import Judged, Judging, ask
from citetrace.check.labelling.labelled import Labelled
from citetrace.check.labelling.labels import JudgedCitation, find_citations, read_given_lines
from citetrace.check.labelling.sheets import SHEET_SUFFIXES, read_sheet
from citetrace.check.training.records import reading_options
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn
from citetrace.io.records import Support
from citetrace.io.terminal import count

_CAUSES_SHOWN = 3


def label(
    records: str | Path | Iterable[Any],
    *,
    judge: str | None = None,
    model: str | Path | None = None,
    url: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    runs: int = 1,
    temperatures: float | Sequence[float] = 0.0,
    sheet: str | Path | None = None,
    compare: str | Path | Sequence[Any] = (),
    timeout: float = defaults.JUDGE_TIMEOUT,
    retries: int = defaults.JUDGE_RETRIES,
    requests_per_minute: float | None = None,
    concurrency: int = defaults.JUDGE_CONCURRENCY,
    marker: str | None = None,
    sources: str | Path | None = None,
    fields: Mapping[str, str] | None = None,
    first_id: int = 1,
    limits: Mapping[str, int] | None = None,
    device: str = "auto",
    precision: str | None = None,
    cache: str | Path | None = None,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> Labelled:
    """Say whether each cited source attests its sentence, and how far that agrees with the records' own labels.

    Args:
        records: A file, a DataFrame, or records in any known shape. They are not changed.
        judge: "verifier", "nli", "chat" or "endpoint"; by default the verifier, or "nli" if a `model` is given.
            "people" labels nothing, and only chooses the citations for `Labelled.save_sheet`.
        model: The judge's model; for the verifier, a detector.
        url: The base URL of the endpoint. `timeout`, `retries`, `requests_per_minute` and `concurrency` pace it.
        sample: Label only this many citations, drawn with `seed`.
        runs: How often to ask at each of the `temperatures`. The first trial gives the labels.
        sheet: Judge nothing, and take the labels from this filled-in sheet.
        compare: Judge nothing, and give kappa with each of these sheets, files, or lists of labelled records.
        sources: A corpus, a document or a folder, for records that name their sources.
        fields: The column for each role, as in `{"answer": "reply"}`.
        cache: The folder where verdicts are kept, so that a stopped run resumes.
        progress: Wraps the work, given its items, their number and a description.
        warn: Is told each warning, such as why labels are missing; by default `warnings.warn`.

    The other options are those of `Checker`.
    """
    warn = warn or warnings.warn
    others = [compare] if isinstance(compare, str | PathLike) else list(compare)
    if others and (sheet or sample):
        raise CitetraceError("compare goes without sheet and sample")
    if sheet and sample:
        raise CitetraceError("sheet goes without sample")
    judging = Judging.of(locals())
    parser = RecordParser.of(marker, 1, limits)
    named, lines = read_given_lines(records, "records", reading_options(sources, fields, first_id, limits, warn))
    if not (citations := find_citations(lines, parser)):
        raise CitetraceError(f"{named}: no answer cites a source that has text")
    sets = {named: own} if (own := _labels(citations)) else {}
    chosen, unchanged = labels.sample(citations, sample, seed), [line.data for line in lines]

    if others:
        sets |= dict(_read(one, f"set {n}", citations, parser) for n, one in enumerate(others, start=1))
        if len(sets) < 2:
            raise CitetraceError(f"{named}: there is no second set of labels to compare")
        return Labelled(unchanged, LabelReport(agreements=list(agreements(citations, sets))), chosen, own)
    if sheet:
        judged = Judged(f"sheet:{Path(sheet).stem}", _read_sheet(Path(sheet), citations))
        chosen = [citation for citation in citations if citation.key in judged.supports]
    elif judging.judge == "people":
        return Labelled(unchanged, LabelReport(agreements=[]), chosen, own)
    else:
        judged = ask(judging, chosen, parser, progress or (lambda items, *_: items), warn)

    causes = Counter(judged.causes).most_common(_CAUSES_SHOWN)
    if not judged.supports:
        raise CitetraceError(f"{named}: no citation was labelled: {causes[0][0]}")
    for cause, times in causes:
        warn(f"no label for {count(times, 'citation')}: {cause}")
    given = [judged.supports.get(citation.key) for citation in chosen]
    report = LabelReport(
        judge=judged.name,
        labelled=len(given) - given.count(None),
        unsupported=given.count("none"),
        unreadable=given.count(None),
        stability=stability(chosen, judged.verdicts) if judged.verdicts and len(judging.trials) > 1 else None,
        agreements=list(agreements(citations, sets | {judged.name: judged.supports})),
    )
    relabelled = list(labels.relabel(lines, chosen, judged.supports, judged.name))
    return Labelled(relabelled, report, chosen, judged.supports)


def _labels(citations: Sequence[JudgedCitation]) -> dict[str, Support]:
    return {citation.key: citation.support for citation in citations if citation.support}


def _read(
    given: Any, name: str, citations: Sequence[JudgedCitation], parser: RecordParser
) -> tuple[str, dict[str, Support]]:
    """Read another set of labels, with its name."""
    if isinstance(given, str | PathLike) and Path(given).suffix.lower() in SHEET_SUFFIXES:
        return str(given), _read_sheet(Path(given), citations)
    name, lines = read_given_lines(given, name)
    found = _labels(find_citations(lines, parser))
    if not found.keys() & {citation.key for citation in citations}:
        raise CitetraceError(f"{name}: it labels none of the same citations")
    return name, found


def _read_sheet(path: Path, citations: Sequence[JudgedCitation]) -> dict[str, Support]:
    found = read_sheet(path)
    if unknown := found.keys() - {citation.key for citation in citations}:
        raise CitetraceError(f"{path}: the key {min(unknown)[:30]!r} is not that of a citation in these records")
    return found
