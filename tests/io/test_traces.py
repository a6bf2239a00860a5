"""Exported traces give the records that their application answered.

OpenInference's and Langfuse's own SDKs wrote the files in exports/, around small chains with a fake model.
"""

import json
import random
import re
from pathlib import Path

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import Checker, CitetraceError, Failure
from citetrace.io.dataframes import records_in
from citetrace.io.files import Options, count_records, read_keeping, read_records
from citetrace.io.records import Limits, Record
from citetrace.io.shapes import Layout, to_record

EXPORTS = Path(__file__).parent / "exports"
QUESTION, ANSWER = "When was the lighthouse built?", "It was built in 1874 [2]. Boats leave twice a day [1]."
BOATS, TOWER, OTHER = (
    "Boat trips leave the harbour every hour.",
    "The lighthouse was built in 1874.",
    "Gulls nest here.",
)


def step(id, parent, kind, input=None, output=None, name=""):
    return {"id": id, "parent": parent, "kind": kind, "input": input, "output": output, "name": name or id}


def search(texts=(BOATS, TOWER), id="search", parent="root", kind="RETRIEVER"):
    return step(id, parent, kind, "lighthouse year", list(texts))


def model(prompt="Answer.", reply=ANSWER, id="model", parent="root"):
    return step(id, parent, "LLM", [{"role": "user", "content": prompt}], reply)


ROOT = step("root", None, "CHAIN", {"question": QUESTION}, ANSWER)
PLAIN = [ROOT, search(), model()]


def as_text(value):
    return value if isinstance(value, str | None) else json.dumps(value)


def nested(one):
    """Give a span's attributes as Phoenix's DataFrame has them."""
    found = {"input.value": as_text(one["input"]), "output.value": as_text(one["output"]), "metadata": {"plan": "free"}}
    if one["kind"] in ("RETRIEVER", "RERANKER"):
        key = "retrieval.documents" if one["kind"] == "RETRIEVER" else "reranker.output_documents"
        found[key] = [{"document.id": f"key-{len(text)}", "document.content": text} for text in one["output"]]
    if one["kind"] == "LLM":
        found["llm.input_messages"] = [{f"message.{key}": text for key, text in sent.items()} for sent in one["input"]]
        parts = [{"message_content.type": "text", "message_content.text": one["output"]}]
        found["llm.output_messages"] = [{"message.role": "assistant", "message.contents": parts}]
    return found


def flat(attributes, prefix=""):
    for key, value in attributes.items():
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from flat(item, f"{prefix}{key}.{index}.")
        elif value is not None:
            yield prefix + key, as_text(value)


def phoenix_api(one, trace, at):
    own = {
        "name": one["name"],
        "span_kind": one["kind"],
        "parent_id": one["parent"],
        "attributes": dict(flat(nested(one))),
    }
    return own | {"context": {"trace_id": trace, "span_id": one["id"]}, "start_time": f"2026-01-01T00:00:{at:02}Z"}


def phoenix_frame(one, trace, at):
    row = phoenix_api(one, trace, at)
    row |= {f"context.{key}": value for key, value in row.pop("context").items()}
    del row["attributes"]
    return row | {f"attributes.{key}": value for key, value in nested(one).items()}


def otlp(one, trace, at):
    pairs = [*flat(nested(one)), ("openinference.span.kind", one["kind"])]
    span = {"trace_id": trace, "span_id": one["id"], "parent_span_id": one["parent"], "name": one["name"]}
    span |= {"start_time_unix_nano": 10**18 + at * 10**6}
    span |= {"attributes": [{"key": key, "value": {"string_value": text}} for key, text in pairs]}
    return {"resource_spans": [{"scope_spans": [{"spans": [span]}]}]}


def langfuse(one, trace, at):
    kind = {"LLM": "GENERATION", "RERANKER": "RETRIEVER"}.get(one["kind"], one["kind"])
    own = {"id": one["id"], "traceId": trace, "parentObservationId": one["parent"], "type": kind, "name": one["name"]}
    own |= {"startTime": f"2026-01-01 00:00:{at:02}.000000", "metadata": '{"plan": "free"}'}
    return own | {"input": as_text(one["input"]), "output": as_text(one["output"])}


def rows(form, steps=PLAIN, trace="t1", start=0):
    return [form(one, trace, at) for at, one in enumerate(steps, start)]


@pytest.fixture
def read(tmp_path):
    def run(rows, warn=print, **fields):
        (tmp_path / "spans.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return list(read_records(tmp_path / "spans.jsonl", Record, Options(Layout(fields), warn=warn)))

    return run


def gist(record):
    return record.question, [(one.id, one.text) for one in record.sources], record.answer


EXPECTED = (QUESTION, [("1", BOATS), ("2", TOWER)], ANSWER)


@pytest.mark.parametrize(("name", "count"), [("openinference", 2), ("langfuse", 3)])
def test_the_sdks_own_exports_are_read_span_by_span(name, count):
    small = Options(limits=Limits(characters=5000))
    records = list(read_keeping(EXPORTS / f"{name}.json", ["metadata.plan", "service.name"], small))
    assert list(map(gist, records)) == [EXPECTED] * count
    assert [(one.file, one.page) for one in records[0].sources] == [("doc0.pdf", 1), ("doc1.pdf", 1)]
    assert (records[0].meta["metadata.plan"], len(bytes.fromhex(records[0].id))) == ("free", 16)
    whole = [json.loads((EXPORTS / f"{name}.json").read_text())]
    assert [to_record(one, Layout()).id for one in records_in(whole)] == [one.id for one in records]


@pytest.mark.parametrize("form", [otlp, phoenix_api, phoenix_frame, langfuse])
def test_spans_may_come_in_any_order_and_twice(form, read, tmp_path):
    spans = rows(form, trace="later", start=1) + rows(form, trace="sooner") * 2
    for seed in range(3):
        random.Random(seed).shuffle(spans)
        assert [(one.id, gist(one)) for one in read(spans)] == [("sooner", EXPECTED), ("later", EXPECTED)]
    assert count_records(tmp_path / "spans.jsonl") is None


@pytest.mark.parametrize("form", [phoenix_frame, langfuse])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_a_table_of_spans_is_read(form, suffix, tmp_path):
    frame, path = pandas.DataFrame(rows(form)[::-1]), tmp_path / f"spans.{suffix}"
    frame = frame.set_index("context.span_id", drop=False) if form is phoenix_frame else frame
    getattr(frame, f"to_{suffix}")(path)
    (record,) = read_keeping(path, ["metadata", "name"], Options())
    assert (gist(record), record.meta) == (EXPECTED, {"metadata": {"plan": "free"}, "name": "root"})


@pytest.mark.parametrize("respell", [str.upper, lambda name: re.sub("(?=[A-Z])", " ", name).title()])
def test_langfuses_columns_may_be_respelt(respell, tmp_path):
    pandas.DataFrame(rows(langfuse)).assign(userId="u").rename(columns=respell).to_csv(tmp_path / "spans.csv")
    (record,) = read_keeping(tmp_path / "spans.csv", ["userId"], Options())
    assert (gist(record), record.meta) == (EXPECTED, {"userId": "u"})


def test_langfuses_downloads_are_read(read):
    inner = rows(langfuse, [search(parent=None), model(parent=None)])
    trace = {"id": "t1", "input": QUESTION, "output": ANSWER}
    twice = [one | {key: json.dumps(one[key]) for key in ("input", "output")} for one in rows(langfuse)]
    for download in [trace | {"observations": inner}, {"trace": trace, "observations": inner}, {"observations": twice}]:
        assert list(map(gist, read([download]))) == [EXPECTED]


SILENT = ROOT | {"output": None}
CASES = {
    "the prompt's numbers win": (
        [ROOT, search([TOWER, OTHER, BOATS]), model(f"[1] {BOATS}\n[2] {TOWER}")],
        [OTHER],
    ),
    "the prompt's order wins": ([ROOT, search([TOWER, BOATS]), model(f"<a>{BOATS}</a><a>{TOWER}</a>")], []),
    "a reranker chooses": ([ROOT, search([TOWER, OTHER, BOATS]), search(id="r", kind="RERANKER"), model()], [OTHER]),
    "an outer retriever chooses": ([ROOT, search(), search([OTHER], "inner", "search"), model()], []),
    "searches add up": ([ROOT, search([BOATS]), search(id="again"), model(), search([OTHER], "late")], []),
    "only the prompt has sources": ([ROOT, model(f"[1] {BOATS}\n[2] {TOWER}")], []),
    "a search has no type": ([ROOT, search(id="vector_search", kind="CHAIN"), model()], []),
    "no model is watched": ([ROOT, search()], []),
    "a title is written last": ([*PLAIN, model(reply="Lighthouse dates", id="title")], []),
    "a query is rewritten, and a guard grades": (
        [
            SILENT,
            model(reply="year?", id="first"),
            *PLAIN[1:],
            step("g", "root", "GUARDRAIL"),
            model("", "ok", "j", "g"),
        ],
        [],
    ),
    "the reply is structured": ([SILENT, search(), model(reply=json.dumps({"answer": ANSWER}))], []),
    "a tool is called last": ([SILENT, search(), model(), model(reply="", id="call")], []),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_and_the_sources_are_those_that_belong_together(case, read):
    steps, candidates = CASES[case]
    (record,) = read(rows(otlp, steps))
    assert (gist(record), [one.text for one in record.candidates or ()]) == (EXPECTED, candidates)


def test_a_documents_own_references_are_not_the_prompts_numbering(read):
    text = f"{TOWER}\n[1] Orr, 2019.\n[2] Lee, 2020."
    (record,) = read(rows(otlp, [ROOT, search([BOATS, text]), model(f"{BOATS}\n\n{text}")]))
    assert [one.text for one in record.sources] == [BOATS, text]


def test_a_document_that_the_sdk_dropped_or_hid_keeps_its_number(read):
    spans = rows(phoenix_api, [ROOT, search([OTHER, TOWER, "__REDACTED__"]), model()])
    spans[1]["attributes"] = {key: one for key, one in spans[1]["attributes"].items() if ".0." not in key}
    assert gist(read(spans)[0])[1] == [("1", ""), ("2", TOWER), ("3", "")]


def test_citations_beside_a_reply_are_kept(read):
    reply = {
        "content": [{"type": "text", "text": TOWER, "citations": [{"type": "char_location", "document_index": 1}]}]
    }
    (record,) = read(rows(langfuse, [ROOT, search(), model(reply=reply)]))
    assert (record.answer, [one.source for one in record.attributions]) == (TOWER, ["2"])


def test_each_answer_of_a_batch_is_a_record(read):
    steps = [step("root", None, "CHAIN")]
    for name, text in {"a": BOATS, "b": TOWER}.items():
        steps += [
            step(name, "root", "CHAIN", name),
            search([text], f"s{name}", name),
            model("", text, f"m{name}", name),
        ]
    assert [(one.id, gist(one)) for one in read(rows(otlp, steps))] == [
        ("t1/a", ("a", [("1", BOATS)], BOATS)),
        ("t1/b", ("b", [("1", TOWER)], TOWER)),
    ]


def test_what_cannot_be_checked_says_why_and_spans_can_be_named(read):
    untyped = rows(
        langfuse, [ROOT, search(id="look up", kind="SPAN"), model(), step("edit", "root", "SPAN", "", "New.")]
    )
    health, warnings = rows(langfuse, [step("root", None, "SPAN", "GET", "ok")], "t3"), []
    failures = read(untyped + rows(langfuse, [ROOT, search(), model(reply="")], "t2") + health, warnings.append)
    assert [(one.id, one.error.split()[-1]) for one in failures] == [("t1", "sources=NAME"), ("t2", "answer=NAME")]
    assert "skipped 1 trace with no search" in warnings[0]
    assert gist(read(untyped, sources="look up", answer="edit")[0]) == (*EXPECTED[:2], "New.")
    with pytest.raises(CitetraceError, match="no trace has an answer"):
        read(health)


def test_a_span_that_is_nested_too_deeply_fails_alone(read):
    deep = rows(langfuse, [ROOT], "t2")[0] | {"metadata": '{"a":' * 700 + "1" + "}" * 700}
    failure, record = read([deep, *rows(langfuse)])
    assert (failure.error, gist(record)) == ("line 1: a span's value is nested too deeply", EXPECTED)


def test_a_record_with_a_traces_ids_is_still_a_record(read):
    ids = {"trace_id": "t", "span_id": "s", "start_time": 1, "type": "GENERATION"}
    records = [ids | {"output": ANSWER, "context": [BOATS, TOWER]}, ids | {"response": ANSWER, "doc1": BOATS}]
    assert [one.answer for one in read(records)] == [ANSWER] * 2


def test_a_checker_takes_spans(verifier_file):
    frame = pandas.DataFrame(rows(phoenix_frame) + rows(phoenix_frame, [ROOT, model()], "t2"))
    result, failure = Checker(verifier_file, keep="metadata.plan").check_many(frame)
    assert (result.id, len(result.citations), type(failure)) == ("t1", 2, Failure)
    assert result.meta == failure.meta == {"metadata.plan": "free"}


KEYS = st.sampled_from(["role", "content", "messages", "args", "documents", "answer", "text", "choices", "type"])
ODD = st.recursive(
    st.sampled_from([None, 0, 1.5, True, "", "root", "model", "user", "[", '{"a', "\ud800", "LLM"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore:skipped")
@settings(max_examples=50)
@given(st.sampled_from([langfuse, phoenix_frame, phoenix_api]), st.integers(0, 2), st.integers(0, 11), ODD)
def test_an_odd_value_in_any_field_gives_records_or_short_errors(form, at, which, value):
    spans = rows(form)
    spans[at][list(spans[at])[which % len(spans[at])]] = value
    for data in records_in(spans):
        try:
            assert to_record(data, Layout()).answer
        except CitetraceError as error:
            assert len(str(error)) < 300  # noqa: PT017
