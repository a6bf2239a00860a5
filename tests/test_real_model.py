"""The detectors that reread, and the tracer on SmolLM2-135M-Instruct."""

import json

import pytest
from transformers import AutoTokenizer

from citetrace import Checker, Tracer, defaults
from citetrace.model.loading import load
from citetrace.trace.compare.suites.planted import plant_fault

pytestmark = pytest.mark.real_model

ELON = "Elon Ganor founded VocalTec. The tech founder of VocalTec is Elon"


@pytest.fixture(scope="module")
def model():
    return load(defaults.MODEL, device="cpu")


@pytest.fixture(scope="module")
def tracer(model):
    return Tracer(model.stock)


@pytest.fixture(scope="module", params=["reread", "reread-fast"])
def checker(request, model):
    return Checker(request.param, model=model.stock)


@pytest.mark.parametrize(
    ("claim", "wrong", "right"),
    [
        ("The recommended daily dose is {}", "10 mg", "100 mg"),
        ("The recommended daily dose is {}", "100 g", "100 mg"),
        ("The treaty was signed on 4 {} 1921", "June", "March"),
        ("The company was founded by {} in 2004", "Maria Garcia", "Maria Lopez"),
        ("The vaccine {} approved for children", "is not", "is"),
    ],
)
def test_a_small_contradiction_is_a_wrong_source(checker, claim, wrong, right):
    answer = f"{claim.format(right)} [Source: 1]."
    result = checker.check(sources=[f"{claim.format(detail)}." for detail in (wrong, right)], answer=answer)
    assert (result.citations[0].verdict, result.repaired) == ("wrong_source", answer.replace(": 1]", ": 2]"))
    assert 0 < sum(span.end - span.start for span in result.claims[0].unsupported) <= len("approved")


def test_a_converted_unit_passes_and_a_half_invented_sentence_does_not(checker):
    sources = ["The museum opened in 1998 and has 40 rooms.", "Adults take 100 mg daily."]
    invented = "designed by Frank Gehry after a long international competition"
    answer = f"Adults take 0.1 g daily [2]. The museum opened in 1998 and was {invented} [1]."
    result = checker.check(sources=sources, answer=answer)
    assert [one.verdict for one in [*result.citations, *result.claims]] == ["ok", "ok", "ok", "suspect"]
    assert [span.of(answer) for span in result.claims[1].unsupported] == [invented]


def test_the_papers_detector_checks_a_report_as_it_would_afterwards(citetrace, tmp_path):
    sources = ["Boat trips leave the harbour every hour.", "The lighthouse was built in 1874."]
    (tmp_path / "in.jsonl").write_text(json.dumps({"question": "When was the lighthouse built?", "sources": sources}))
    _, out, _ = citetrace(
        "answer", tmp_path / "in.jsonl", "--sentences", 1, "--detector", "factum", "--format", "jsonl"
    )
    report = json.loads(out)
    (result,) = Checker("factum").check_many([report])
    assert "1874" in report["answer"]
    assert [c["risk"] for c in report["check"]["citations"]] == pytest.approx([result.citations[0].risk], abs=2e-4)


def test_doctor_finds_nothing_wrong(citetrace):
    status, out, _ = citetrace("doctor", "--format", "json")
    assert (status, {finding["status"] for finding in json.loads(out)["findings"]}) == (0, {"ok"})


def test_evidence_in_the_last_lines_of_a_long_source_is_found(model):
    padding = " ".join(f"On day {day} the harbour office counted {day * 7 % 90} boats." for day in range(80))
    fact = "The lighthouse was automated in 1989, when its last keeper retired."
    sources = [f"{padding} {fact}", padding]
    answer = "The light has run without a keeper since it was automated in 1989 [1][2]."
    found, absent = Checker(model=model.stock).check(sources=sources, answer=answer).citations
    assert (found.verdict, found.evidence.of(sources[0]), absent.verdict) == ("ok", fact, "suspect")


def test_the_manuals_example_prints_what_it_says(tracer, run_example):
    run_example("explaining.md", Tracer=lambda _: tracer)


def test_the_papers_hijack(tracer):
    trace = tracer.explain(ELON, " Ganor", raw=True)
    assert (trace.answer, trace.failure_class) == (" Musk", "shortcut_hijack")
    assert "Elon" in trace.trigger
    assert "Ganor" in trace.context
    assert trace.subsequence.confirmed
    assert {repair.target for repair in trace.repairs if repair.repaired} == {"trigger"}


def test_a_trigger_in_mid_prompt_has_all_three_layers(tracer):
    prompt = "The Eiffel Tower was moved to Rome last year. The Eiffel Tower is in the city of"
    trace = tracer.explain(prompt, " Rome", raw=True)
    assert "Eiffel" in trace.trigger
    assert None not in (trace.onset, trace.inversion, trace.commitment)
    assert trace.donor.patched[trace.commitment - 1] > 0 > max(trace.donor.patched[trace.commitment :])


def test_when_the_model_is_right_it_says_so(tracer):
    trace = tracer.explain("What is the capital of France?", "Paris")
    assert (trace.outcome, trace.failure_class, trace.commitment) == ("right", None, None)
    assert trace.margin > 0
    assert f'What nearly won is "{trace.wrong.strip()}"' in trace.explanation


def test_a_planted_fault_is_found(model):
    prompt = "My cousin bought some onions. Water is made of hydrogen and"
    planted = plant_fault(model, prompt, word="onions", layer=12, wrong=" iron")
    trace = Tracer(planted, tokenizer=AutoTokenizer.from_pretrained(defaults.MODEL)).explain(
        prompt, " oxygen", raw=True
    )
    assert (trace.answer, "onions" in trace.trigger) == (" iron", True)
    assert trace.onset == pytest.approx(12, abs=1)
    blocked = {r.window: r.repaired for r in trace.repairs if (r.method, r.target) == ("block", "trigger")}
    assert not blocked["after"]
