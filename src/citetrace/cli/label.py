"""`citetrace label`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace import defaults
from citetrace.check.evaluation.report import LabelReport
from citetrace.check.labelling.sheets import read_sheet, write_sheet
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.io.files import read_all_lines, to_line
from citetrace.io.records import LabelledRecord, Support
from citetrace.io.terminal import count

if TYPE_CHECKING:
    from citetrace.check.answers import RecordParser
    from citetrace.check.labelling.labels import JudgedCitation
    from citetrace.judges.endpoint import Pacing
    from citetrace.judges.judge import Judge


_SHEET_SUFFIXES = (".csv", ".tsv")
_CAUSES_SHOWN = 3


def label(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Answers with sources, one JSON object a line.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="The labelled records; or a .csv sheet for people."),
    ] = None,
    judge: Annotated[
        Literal["verifier", "nli", "chat", "endpoint"] | None,
        typer.Option(
            help="The verifier, a local NLI or chat model, or one at --url. [default: verifier; nli with --model]"
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The judge's model; for the verifier, a detector.")
    ] = None,
    sample_size: Annotated[
        int | None, typer.Option("--sample", metavar="N", min=1, help="Only this many citations, at random.")
    ] = None,
    seed: options.Seed = 0,
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="Ask this often at each temperature.")] = 1,
    temperature: Annotated[
        list[float] | None,
        typer.Option(metavar="T", min=0, max=10, help="May be repeated; the first gives the labels."),
    ] = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="OTHER", help="Judge nothing: give kappa with these records or sheet. May be repeated."),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Judge nothing: take the labels from this filled-in sheet.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The endpoint, as in http://localhost:8000/v1.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="How long to wait for each request.")
    ] = defaults.JUDGE_TIMEOUT,
    retries: Annotated[
        int, typer.Option(metavar="N", min=0, help="Retries of a failed request.")
    ] = defaults.JUDGE_RETRIES,
    requests_per_minute: Annotated[float | None, typer.Option(metavar="N", min=0.01, help="A rate limit.")] = None,
    concurrency: Annotated[
        int, typer.Option(metavar="N", min=1, help="Requests at once.")
    ] = defaults.JUDGE_CONCURRENCY,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    cache: options.Cache = None,
    named_format: options.ReportFormat = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Have a judge, or people, say whether each cited source attests its sentence."""
    judge = judge or ("nli" if model else "verifier")
    how = options.input_options(sources, fields, first_id, most)
    lines = read_all_lines(file, LabelledRecord, how)
    if compare and (sheet or sample_size):
        raise CitetraceError("--compare goes without --sheet and --sample")
    if sheet and sample_size:
        raise CitetraceError("--sheet goes without --sample")
    if not compare and output is None:
        raise CitetraceError("name a file for the labels with -o")
    if (judge == "endpoint") != (url is not None) or (url and not model):
        raise CitetraceError("--judge endpoint, --url and --model go together")
    streams.guard_output(output, [file, *(compare or []), *([sheet] if sheet else [])], overwrite=overwrite)
    report_as = report_format(named_format, output if compare else None)

    from citetrace.check.labelling.agreement import agreements, stability
    from citetrace.check.labelling.labels import find_citations, judge_all, relabel, sample, verifier_supports
    from citetrace.judges.endpoint import Pacing
    from citetrace.judges.judge import Trial

    parser = options.parser(marker, most)
    citations = find_citations(lines, parser)
    if not citations:
        raise CitetraceError(f"{file}: no answer cites a source that has text")
    sets = {str(file): own} if (own := _labels(citations)) else {}
    if compare or output is None:
        sets |= {str(other): _read_labels(other, citations, parser) for other in compare or []}
        if len(sets) < 2:
            raise CitetraceError(f"{file}: there is no second set of labels to compare")
        return write_report(LabelReport(agreements=list(agreements(citations, sets))), report_as, output)

    chosen, cache = sample(citations, sample_size, seed), cache or defaults.cache_folder()
    if output.suffix.lower() in _SHEET_SUFFIXES:
        return _export(chosen, output, sheet)
    trials = [Trial(heat, run) for heat in dict.fromkeys(temperature or [0.0]) for run in range(runs)]
    supports: dict[str, Support]
    verdicts: list[list[bool | None]] = []
    causes: list[str] = []
    if sheet:
        name, supports = f"sheet:{sheet.stem}", _read_labels(sheet, citations, parser, is_sheet=True)
        chosen = [citation for citation in citations if citation.key in supports]
    elif judge == "verifier":
        from citetrace.check.scorers.runtime import Runtime

        found = verifier_supports(
            chosen, model or "default", parser, Runtime(None, None, device, precision, cache=cache)
        )
        judged = list(streams.progress(found, len(chosen), "Judging"))
        name = f"verifier:{Path(model or 'default').stem}"
        supports = {cited.key: support for cited, support in zip(chosen, judged, strict=True) if support}
        verdicts = [[None if support is None else support != "none"] * len(trials) for support in judged]
        causes = ["the verifier could not read that text"] * judged.count(None)
    else:
        pacing = Pacing(timeout, retries, requests_per_minute, concurrency)
        asked = _judge(judge, model, url, pacing, device, precision or "float32")
        verdicts = judge_all(
            asked, chosen, trials, cache, lambda of: streams.progress(of, len(chosen), "Judging"), causes.append
        )
        # A yes is to "all or a part", so it vouches for no more than a part.
        firsts = {cited.key: said[0] for cited, said in zip(chosen, verdicts, strict=True) if said[0] is not None}
        name, supports = asked.name, {key: "partial" if attested else "none" for key, attested in firsts.items()}
    if not supports:
        raise CitetraceError(f"{file}: no citation was labelled: {Counter(causes).most_common(1)[0][0]}")
    for cause, times in Counter(causes).most_common(_CAUSES_SHOWN):
        streams.warn(f"no label for {count(times, 'citation')}: {cause}")
    with streams.open_output(output) as stream:
        stream.writelines(to_line(data) + "\n" for data in relabel(lines, chosen, supports, name))
    given = [supports.get(citation.key) for citation in chosen]
    report = LabelReport(
        judge=name,
        labelled=len(given) - given.count(None),
        unsupported=given.count("none"),
        unreadable=given.count(None),
        stability=stability(chosen, verdicts) if verdicts and len(trials) > 1 else None,
        agreements=list(agreements(citations, sets | {name: supports})),
    )
    return write_report(report, report_as, None)


def _judge(kind: str, model: str | None, url: str | None, pacing: "Pacing", device: str, precision: str) -> "Judge":
    from citetrace.judges.endpoint import endpoint_judge
    from citetrace.judges.local import chat_judge, nli_judge

    if url and model:
        return endpoint_judge(model, url, pacing, warn=streams.warn)
    local = nli_judge if kind == "nli" else chat_judge
    return local(model or defaults.JUDGE_MODELS[kind], device=device, precision=precision)


def _labels(citations: "Sequence[JudgedCitation]") -> dict[str, Support]:
    return {citation.key: citation.support for citation in citations if citation.support}


def _read_labels(
    path: Path, citations: "Sequence[JudgedCitation]", parser: "RecordParser", *, is_sheet: bool = False
) -> dict[str, Support]:
    from citetrace.check.labelling.labels import find_citations

    keys = {citation.key for citation in citations}
    if is_sheet or path.suffix.lower() in _SHEET_SUFFIXES:
        labels = read_sheet(path)
        if unknown := labels.keys() - keys:
            raise CitetraceError(f"{path}: the key {min(unknown)[:30]!r} is not that of a citation in these records")
        return labels
    labels = _labels(find_citations(read_all_lines(path, LabelledRecord), parser))
    if not labels.keys() & keys:
        raise CitetraceError(f"{path}: it labels none of the same citations")
    return labels


def _export(chosen: "Sequence[JudgedCitation]", output: Path, sheet: Path | None) -> None:
    if sheet:
        raise CitetraceError(f"{output}: labels from --sheet are written as records; name a .jsonl file")
    rows: Mapping[str, JudgedCitation] = {citation.key: citation for citation in chosen}
    write_sheet(output, ((key, c.claim, c.source.title, c.source.text, c.record.question) for key, c in rows.items()))
    streams.report(f"Wrote {count(len(rows), 'citation')} to {output}. Fill in support: full, partial or none.")
