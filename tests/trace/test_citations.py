import re

import plain
import pytest
import tiny

from citetrace import CitetraceError, Tracer

OPENING, CLOSING = "<s><|turn|>user\n", "<|end|>\n<|turn|>assistant\n"
SOURCES = {"1": "Adults take 100 mg daily.", "2": "Children take 10 mg.", "12": "The drug is cheap."}
MESSAGE = "\n".join(f"[{source}] {text}" for source, text in SOURCES.items())
RECORD = {
    "id": "a",
    "sources": [{"id": source, "text": text} for source, text in SOURCES.items()],
    "answer": "It is cheap [12]. The standard dose is 100 mg [2].",
    "prompt": MESSAGE,
}


@pytest.fixture(scope="module")
def tracer():
    return Tracer(tiny.model(), tokenizer=tiny.tokenizer(), resamples=2)


def log_probability(written, ending):
    start = tiny.tokenizer()(OPENING + MESSAGE + CLOSING + written, add_special_tokens=False).input_ids
    ids = start + tiny.tokenizer()(ending, add_special_tokens=False).input_ids
    return sum(plain.scores(plain.forward(tiny.model(), ids), ids, range(len(start), len(ids))))


def test_the_concepts_are_the_sources_and_the_claims_words(tracer):
    trace = tracer.explain_citation(RECORD, 2)
    text = trace.prompt + trace.forced
    covered = {word.text: " ".join(span.of(text) for span in word.spans) for word in trace.importance.words}
    assert list(covered) == ["source 1", "source 2", "source 12", "standard", "dose", "100", "mg"]
    assert (covered["source 2"], covered["100"]) == ("Children take 10 mg", "100")
    assert all(word.startswith("source") for word in trace.trigger)
    assert (trace.answer, trace.outcome, trace.failure_class) == ("2", "contest", None)
    assert "only if this model wrote the answer" in trace.notes[0]
    assert trace.explanation.startswith("The traced model does not seem to have written the answer")
    assert trace.right == max(["1", "12"], key=lambda source: log_probability(trace.forced, f"{source}]"))
    assert trace.margin == pytest.approx(
        log_probability(trace.forced, "1") - log_probability(trace.forced, "2"), abs=1e-4
    )


def test_ids_that_begin_alike_are_traced_where_they_part(tracer):
    trace = tracer.explain_citation(RECORD, 1, expected="1")
    assert (trace.outcome, trace.right, trace.wrong) == ("wrong", "1", "12")
    expected = log_probability("It is cheap [", "1]") - log_probability("It is cheap [", "12")
    assert trace.margin == pytest.approx(expected, abs=1e-4)


def result_for(record, *verdicts):
    cited = re.finditer(r"(?<=\[)\d+", record["answer"])
    citations = [
        {"source": match[0], "start": match.start(), "verdict": verdict, "better_source": better}
        for match, (verdict, better) in zip(cited, verdicts, strict=True)
    ]
    return {"citations": citations}


def test_a_flag_is_traced_against_its_better_source(tracer):
    """The rival is the better source even where another is likelier. The model makes one of the two errors."""
    traces = []
    for cited, better in [("2", "1"), ("1", "2")]:
        record = RECORD | {"answer": f"It is cheap [{cited}].", "generator": "gpt-4o"}
        traces.append(tracer.explain_citation(record, 1, result=result_for(record, ("wrong_source", better))))
        assert (traces[-1].outcome, traces[-1].right, traces[-1].citation.better_source) == ("wrong", better, better)
        assert traces[-1].explanation.startswith('The answer was written by "gpt-4o" and not by the traced model')
    made, not_made = sorted(traces, key=lambda trace: trace.margin)
    assert made.failure_class not in (None, "not_reproduced")
    assert (not_made.failure_class, not_made.repairs, not_made.carriers) == ("not_reproduced", [], None)


def test_a_source_that_does_not_exist_is_an_error(tracer):
    trace = tracer.explain_citation(RECORD | {"answer": "It is cheap [7].", "generator": "org/LlamaForCausalLM"}, 1)
    assert (trace.outcome, trace.wrong, trace.right in SOURCES, trace.citation.own_answer) == ("wrong", "7", True, True)
    assert trace.explanation.startswith('The answer cites "7", which is no source\'s id.')


@pytest.mark.parametrize(
    ("changes", "number", "expected", "message"),
    [
        ({}, 3, None, "no citation 3: the answer has 2"),
        ({}, 0, None, "no citation 0"),
        ({}, 1, "7", "none has the id '7'"),
        ({"sources": RECORD["sources"][1:2]}, 2, None, "no other source"),
        ({"prompt": "Something else"}, 1, None, "source '1' is not in the record's prompt"),
        ({"prompt": MESSAGE * 60}, 1, None, "past the 1,024"),
    ],
)
def test_bad_input_gets_a_clear_error(tracer, changes, number, expected, message):
    with pytest.raises(CitetraceError, match=message):
        tracer.explain_citation(RECORD | changes, number, expected)
