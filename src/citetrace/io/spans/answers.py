"""Make a record of each answer in one trace. docs/observing.md states the rules."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get, plain_name, present
from citetrace.io.shapes import Assembled, Layout
from citetrace.io.spans.contents import answer_of, cites_beside, documents_of, messages_of, question_in
from citetrace.io.spans.exports import Span
from citetrace.io.spans.sources import sources_of

_SEARCHES = ("RETRIEVER", "RERANKER")
# A model that runs inside one of these rewrites a query or grades a text, and does not answer.
_ASIDES = (*_SEARCHES, "GUARDRAIL", "EVALUATOR")
_NAMED_AS_A_SEARCH = re.compile(r"retriev|search", re.IGNORECASE)
_DEEPEST = 200
_NO_SOURCES = "no retriever's span has documents, and the prompt numbers none; name the span with --field sources=NAME"
_NO_ANSWER = "no model's reply has text, nor has the trace's output; name the span with --field answer=NAME"


class _Tree:
    """A trace's spans in the order of their start, each with those above it."""

    def __init__(self, spans: Sequence[Span]) -> None:
        by_id = {"": Span(spans[0].trace)} | {span.id: span for span in spans}
        self.root, self.spans = by_id[""], sorted(by_id.values(), key=lambda span: (span.start, span.id))
        self.above: dict[str, list[Span]] = {}  # nearest first
        for span in self.spans:
            line = [span]
            while line[-1].id:  # a parent may be missing from the export, or ids may form a ring
                line.append(by_id.get(line[-1].parent, self.root) if len(line) < _DEEPEST else self.root)
            self.above[span.id] = line[1:]


def records_of(spans: Sequence[Span], layout: Layout) -> Iterator[Assembled]:
    """Yield a trace's answers: mostly one, and none if it neither searches nor calls a model."""
    tree = _Tree(spans)
    searches = _searches(tree, layout)
    below: defaultdict[str, list[Span]] = defaultdict(list)
    for search in searches:
        for span in tree.above[search.id]:
            below[span.id].append(search)
    # A reply belongs to the nearest span that holds a search, if it came after that search.
    replies: defaultdict[str, list[Span]] = defaultdict(list)
    for writer in _writers(tree, layout):
        above = tree.above[writer.id]
        scope = next((span for span in above if span.id in below), above[-2:][0])
        if not searches or "answer" in layout.fields or below[scope.id][0].start <= writer.start:
            replies[scope.id].append(writer)
    scopes = [span for span in tree.spans if span.id in replies]
    scopes = [span for span in scopes if not any(one.id in replies for one in tree.above[span.id])]
    for scope in scopes:
        # Alone in its trace, an answer is described by all that stands above it.
        outer = [scope] if len(scopes) > 1 else [*reversed(tree.above[scope.id]), scope]
        writer = _answering(replies[scope.id], outer)
        name = f"{scope.trace}/{scope.id}" if len(scopes) > 1 else scope.trace
        yield _record(name, tree, outer, below[scope.id], writer, layout)
    if not scopes and (searches or any(span.kind == "LLM" for span in tree.spans)):
        first = searches[0] if searches else next(span for span in tree.spans if span.kind == "LLM")
        outer = [*reversed(tree.above[first.id])][:2]  # the trace and its root
        is_unwatched = "answer" not in layout.fields and not any(span.kind == "LLM" for span in tree.spans)
        last = next((span for span in outer if is_unwatched and answer_of(span)), None)
        yield _record(tree.root.trace, tree, outer, searches, last, layout)


def _named(tree: _Tree, layout: Layout, role: str) -> list[Span]:
    return [span for span in tree.spans if span.id and plain_name(span.name) in layout.names(role)]


def _searches(tree: _Tree, layout: Layout) -> list[Span]:
    """List the spans that found documents, but for those inside another, whose results that one passes on."""
    if "sources" in layout.fields:
        found = _named(tree, layout, "sources")
    else:
        found = [span for span in tree.spans if span.kind in _SEARCHES]
        found = found or [span for span in tree.spans if _looks_like_a_search(span)]
    ids = {span.id for span in found}
    return [span for span in found if not any(one.id in ids for one in tree.above[span.id])]


def _looks_like_a_search(span: Span) -> bool:
    """Tell a search that was logged with no type."""
    is_named = span.kind != "LLM" and bool(_NAMED_AS_A_SEARCH.search(span.name))
    return is_named and isinstance(span.output, list) and documents_of(span) is not None


def _writers(tree: _Tree, layout: Layout) -> list[Span]:
    if "answer" in layout.fields:
        return [span for span in _named(tree, layout, "answer") if answer_of(span)]
    models = (span for span in tree.spans if span.kind == "LLM" and answer_of(span))
    return [span for span in models if not any(one.kind in _ASIDES for one in tree.above[span.id])]


def _answering(replies: list[Span], outer: list[Span]) -> Span:
    """Take the reply that is most like what the application gave out, or else the last."""
    given = set(next(filter(None, map(answer_of, outer)), "").split())

    def likeness(span: Span) -> float:
        words = set(answer_of(span).split())
        return len(words & given) / len(words | given)

    return max(reversed(replies), key=likeness)


def _record(
    name: str, tree: _Tree, outer: list[Span], searches: list[Span], writer: Span | None, layout: Layout
) -> Assembled:
    record = Assembled(id=name)
    inside = [span for span in tree.spans if any(one is outer[0] for one in tree.above[span.id])]
    # Where spans have the same key, the later one in this list wins.
    for span in [*tree.above[outer[0].id], *inside, *filter(None, [writer]), *reversed(outer)]:
        record.own |= span.fields
    if writer is None:
        record.problem = _NO_ANSWER
        return record
    if writer.kind == "LLM":
        searches = [span for span in searches if span.start <= writer.start]
    messages = messages_of(writer) if writer.kind == "LLM" else []
    asking = _named(tree, layout, "question") if "question" in layout.fields else [*outer, *searches]
    record["question"] = next(filter(None, (question_in(span.input) for span in asking)), "")
    record["answer"] = answer_of(writer)
    try:
        record.update(sources_of(searches, messages))
    except CitetraceError as error:
        record.problem = str(error)
    if cites_beside(writer):
        sent: Any = get(writer.input, "messages") or writer.input
        record.update(present({"answer": writer.output, "messages": sent if isinstance(sent, list) else None}))
    elif "sources" not in record and not layout.library:
        record.problem = record.problem or _NO_SOURCES
    return record
