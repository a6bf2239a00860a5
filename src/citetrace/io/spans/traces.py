"""Gather the spans of each trace, which an export spreads over its rows in any order."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from citetrace.io.decoding import Warn
from citetrace.io.records import Row
from citetrace.io.shapes import Layout
from citetrace.io.spans.answers import records_of
from citetrace.io.spans.exports import Span, spans_in

_IN_ORDER = "SELECT trace, span FROM spans ORDER BY min(start) OVER (PARTITION BY trace), trace"


def with_traces(rows: Iterable[Row], layout: Layout, warn: Warn) -> Iterator[Row]:
    """Pass other rows on as they come, and then yield the records of the traces, oldest first.

    The spans wait in a temporary database, because an export may be larger than memory.
    """
    with closing(sqlite3.connect("", check_same_thread=False)) as store:
        store.execute("CREATE TABLE spans (trace TEXT, id TEXT, start REAL, span TEXT, PRIMARY KEY (trace, id))")
        for row in rows:
            try:
                spans = spans_in(row.data, layout)
            except RecursionError:  # in a value that is kept as JSON, so the limit on nesting has not seen it
                yield replace(row, error="a span's value is nested too deeply")
                continue
            if spans is None:
                yield row
            for span in spans or ():
                stored = json.dumps(vars(span), default=str, skipkeys=True)
                store.execute("REPLACE INTO spans VALUES (?, ?, ?, ?)", (span.trace, span.id, span.start, stored))
        skipped = 0
        for trace, group in groupby(store.execute(_IN_ORDER), lambda found: found[0]):
            records = list(records_of([Span(**json.loads(span)) for _, span in group], layout))
            skipped += not records
            yield from (Row(f"trace {trace}", record) for record in records)
        if skipped:
            warn(f"skipped {skipped:,} {'trace' if skipped == 1 else 'traces'} with no search and no call of a model")
