"""Turn results into a pandas DataFrame."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from citetrace.check.result import FLAGS, Citation, Claim, Result
from citetrace.check.stored_results import read_results
from citetrace.errors import CitetraceError, require
from citetrace.io.records import Failure

Cells = dict[str, Any]

# Each column's type, so that it is the same when the column is empty or has gaps.
_COUNTS = dict.fromkeys(["claims", "flagged_claims", "uncited_claims", "citations", "flagged_citations"], "Int64")
_JUDGED = {"verdict": "string", "risk": "float64", "reason": "string", "better_source": "string"}
_JUDGED |= {"evidence_source": "string", "evidence": "string", "file": "string", "page": "Int64"}


def to_frame(
    results: Iterable[Result | Failure] | str | Path, by: Literal["answer", "claim", "citation"] = "answer"
) -> Any:
    """Make a pandas DataFrame of results, or of a file of them, with a row for each answer, claim or citation.

    A `Failure` has one row, with its `error`. Each kept key has a column, such as `meta.model`. `evidence` and
    `question` need `keep_text`. It needs the extra `pandas`.
    """
    if by not in _VIEWS:
        raise CitetraceError(f"by must be 'answer', 'claim' or 'citation', not {by!r}")
    pandas, view = require("pandas", "to_frame", extra="pandas"), _VIEWS[by]
    results = read_results(Path(results)) if isinstance(results, str | Path) else results
    rows, kept = [], dict[str, None]()
    for outcome in [results] if isinstance(results, Result | Failure) or not isinstance(results, Iterable) else results:
        if not isinstance(outcome, Result | Failure):
            raise CitetraceError(f"to_frame takes what check_many gives, not {type(outcome).__name__}")
        meta = {f"meta.{key}": value for key, value in (outcome.meta or {}).items()}
        own = view.rows(outcome) if isinstance(outcome, Result) else [view.unchecked | {"error": outcome.error}]
        rows += [{"id": outcome.id} | cells | meta for cells in own]
        kept |= dict.fromkeys(meta)
    types = {"id": "string"} | view.columns | {"error": "string"}
    frame = pandas.DataFrame(rows, columns=[*types, *kept], dtype=object).astype(types)
    return frame.assign(**{name: frame[name].convert_dtypes() for name in kept})


def _answer_rows(result: Result) -> Iterator[Cells]:
    cells = {name: getattr(result, name) for name in ("status", "score", "question", "marked", "repaired", "warnings")}
    for name, judged in (("claims", result.claims), ("citations", result.citations)):
        cells |= {name: len(judged), f"flagged_{name}": sum(one.verdict in FLAGS for one in judged)}
    yield cells | {"uncited_claims": sum(not claim.cited for claim in result.claims)}


def _claim_rows(result: Result) -> Iterator[Cells]:
    for index, claim in enumerate(result.claims):
        sources = list(dict.fromkeys(one.source for one in result.citations if one.claim == index))
        cells = {name: getattr(claim, name) for name in ("text", "cited", "kind", "cause")}
        yield {"claim": index, "sources": sources} | cells | _judged(result, claim)


def _citation_rows(result: Result) -> Iterator[Cells]:
    for one in result.citations:
        text = None if one.claim is None else result.claims[one.claim].text
        yield {"claim": one.claim, "text": text, "source": one.source} | _judged(result, one)


def _judged(result: Result, judged: Citation | Claim) -> Cells:
    cells = {name: getattr(judged, name) for name in ("verdict", "risk", "reason", "better_source")}
    if not (evidence := judged.evidence):
        return cells
    quote = next((evidence.of(one.text) for one in result.sources or () if one.id == evidence.source), None)
    return cells | {"evidence_source": evidence.source, "evidence": quote, "file": evidence.file, "page": evidence.page}


class _View(NamedTuple):
    rows: Callable[[Result], Iterable[Cells]]
    columns: dict[str, str]
    unchecked: Cells  # of a failure


_OF_ANSWERS = {"status": "string", "score": "float64"} | _COUNTS
_OF_ANSWERS |= {"question": "string", "marked": "string", "repaired": "string", "warnings": "object"}
_OF_CLAIMS = {"claim": "Int64", "text": "string", "cited": "boolean", "sources": "object"} | _JUDGED
_VIEWS = {
    "answer": _View(_answer_rows, _OF_ANSWERS, {"status": "unchecked"}),
    "claim": _View(_claim_rows, _OF_CLAIMS | {"kind": "string", "cause": "string"}, {"verdict": "unchecked"}),
    "citation": _View(
        _citation_rows, {"claim": "Int64", "text": "string", "source": "string"} | _JUDGED, {"verdict": "unchecked"}
    ),
}
