"""Write checked answers in each of `check`'s formats, as they come."""

from collections.abc import Iterable
from pathlib import Path

from citetrace.check.reporting.report import ReportTally
from citetrace.check.result import Checked
from citetrace.check.views.junit import write_check_junit
from citetrace.check.views.pages import report_page
from citetrace.check.views.tables import Kept, write_csv, write_parquet
from citetrace.check.views.terminal import answer_view, failure_view
from citetrace.cli import streams
from citetrace.io.records import Failure, Record

FORMAT_BY_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".ndjson": "jsonl", ".html": "html", ".htm": "html"}
FORMAT_BY_SUFFIX |= {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".xml": "junit"}


def write_checked(checked: Iterable[Checked], chosen: str, output: Path | None, title: str, kept: Kept) -> None:
    """Write to a file, or to standard output, in the chosen format."""
    if chosen == "parquet" and output:
        return write_parquet(checked, output, kept)
    # Without a byte order mark, Excel does not take a CSV file for UTF-8.
    with streams.open_output(output, "utf-8-sig" if chosen == "csv" else "utf-8") as stream:
        if chosen == "csv":
            write_csv(checked, stream, kept, "\t" if output and output.suffix.lower() == ".tsv" else ",")
        elif chosen == "html":
            stream.writelines(report_page(ReportTally(title), checked))
        elif chosen == "junit":
            write_check_junit(checked, stream, title)
        elif chosen == "jsonl":
            for _, outcome in checked:
                streams.write_line(outcome.to_json(), stream)
        else:
            console = streams.console_for(stream)
            for record, outcome in checked:
                if isinstance(outcome, Failure):
                    console.print(failure_view(outcome))
                elif isinstance(record, Record):
                    console.print(answer_view(record, outcome))
    return None
