"""Draw a queue of claims from stored results, and find their texts. Only the drawn results stay in memory."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from citetrace.check.result import Result
from citetrace.check.retrieval import Indexed
from citetrace.check.review.sampling import Candidate, Drawn, candidates, queue
from citetrace.check.stored_results import is_result_of, kept_record, read_results
from citetrace.errors import CitetraceError
from citetrace.io.files import Options, read_records
from citetrace.io.records import Failure, Record

_Entry = TypeVar("_Entry", bound=Result | Record | Failure)
_Name = tuple[str | None, int]  # an id and how often it came before; with no id, a place in the file


@dataclass(frozen=True)
class Pool:
    """The start of the queue, with each drawn claim's result and record by the result's number."""

    name: str
    size: int  # of the whole queue
    queue: list[Drawn]
    results: dict[int, Result]
    records: dict[int, Record]


def draw_pool(path: Path, log: Path | None, options: Options, *, seed: int, most: int) -> Pool:
    """Read the results twice: to draw `most` claims, and for what was drawn. A `log` has the texts that they lack."""
    if not path.is_file() and (path.exists() or str(path) == "-"):
        raise CitetraceError(f"{path}: give a file of results")
    claims: list[Candidate] = []
    content, detectors = hashlib.sha256(str(seed).encode()), set()
    for number, result in enumerate(read_results(path, options.warn)):
        if isinstance(result, Result) and (own := list(candidates(result, number))):
            if not (log or kept_record(result)):
                raise CitetraceError(
                    f"{path}: the results lack their texts; give the checked file with --log, or check with --keep-text"
                )
            claims += own
            detectors.add(result.detector)
            content.update(ascii((result.marked, [(one.claim, round(one.margin, 3)) for one in own])).encode())
    if not claims:
        raise CitetraceError(f"{path}: no claim was judged, so there is nothing to review")
    if len(detectors) > 1:
        options.warn(f"{path}: these are results of several detectors or thresholds, so the rates mix them")
    name = content.hexdigest()[:16]
    drawn = list(islice(queue(claims, name), most))
    wanted, results, names = {one.candidate.result for one in drawn}, {}, {}
    for number, (own_name, result) in enumerate(_named(read_results(path))):
        if number in wanted and isinstance(result, Result):
            results[number], names[number] = result, own_name
    if len(results) < len(wanted):
        raise CitetraceError(f"{path}: it changed while it was read")
    records = {number: record for number, result in results.items() if (record := kept_record(result))}
    if log:
        records |= _from_log(log, options, {names[number]: number for number in results.keys() - records.keys()})
    for number, result in results.items():
        if number not in records or not _belongs(result, records[number]):
            which = f"result {number + 1}" if result.id is None else f"the result {result.id!r}"
            raise CitetraceError(f"{log or path}: it does not hold the answer and sources of {which}, as they were")
    return Pool(name, len(claims), drawn, results, records)


def _named(entries: Iterable[_Entry]) -> Iterator[tuple[_Name, _Entry]]:
    seen: Counter[str | None] = Counter()
    for number, entry in enumerate(entries):
        yield (entry.id, number if entry.id is None else seen[entry.id]), entry
        seen[entry.id] += 1


def _from_log(log: Path, options: Options, numbers: dict[_Name, int]) -> dict[int, Record]:
    found = {}
    for place, (name, record) in enumerate(_named(read_records(log, Record, options))):
        if (number := numbers.get(name, numbers.get((None, place)))) is not None:
            if isinstance(record, Failure):
                raise CitetraceError(f"{log}: {record.error}")
            found[number] = record
    return found


def _belongs(result: Result, record: Record) -> bool:
    """Say whether a result is of this record, and not of another run's answer to its question."""
    sources, answer = {source.id: source for source in record.sources}, record.answer
    evidence = [one.evidence for one in result.citations if one.evidence]
    origins = (result.origins or {}).items()
    return (
        is_result_of(result, answer)
        and all(one.end <= len(answer) and one.text in (None, one.of(answer)) for one in result.claims)
        and all(one.source in sources and one.end <= len(sources[one.source].text) for one in evidence)
        and all(Indexed(sources[name]).origin == origin for name, origin in origins if name in sources)
    )
