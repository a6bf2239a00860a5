"""The metrics give a result's score inside the real Ragas and DeepEval, which are skipped where they are absent."""

import asyncio
import math
import socket
import sys
from importlib.util import find_spec

import pytest

from citetrace import Checker, CitetraceError
from citetrace.metrics import deepeval_metric, ragas_metric
from citetrace.metrics.scoring import reason_for

SOURCES = ["The house table window garden.", "The river money forest trunk."]
GOOD, ABSTAINS = "The house table window garden [1].", "I don't know."
HALF, FALSE_CITATION = f"{GOOD} The drug town firm [7].", "The house table window garden [1][7]."


def needs(package):
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")


@pytest.fixture(scope="module")
def checker(detector_file):
    return Checker(detector_file)


@pytest.fixture(autouse=True)
def calls_nobody(monkeypatch, tmp_path):
    calls = []

    def refuse(*arguments, **_):
        calls.append(arguments)
        raise OSError("no network")

    monkeypatch.chdir(tmp_path)
    for name in ("RAGAS_DO_NOT_TRACK", "DEEPEVAL_TELEMETRY_OPT_OUT", "DEEPEVAL_DISABLE_DOTENV"):
        monkeypatch.setenv(name, "true")
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("CONFIDENT_API_KEY", raising=False)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert calls == []


def test_the_reason_names_what_is_not_ok(checker):
    lines = reason_for(checker.check(sources=SOURCES, answer=HALF)).splitlines()
    assert (lines[0], lines[2]) == ("Supported claims: 1 of 2.", "citation of 7: no_such_source")
    assert "The drug town firm" in lines[1]
    assert "abstained" in reason_for(checker.check(sources=SOURCES, answer=ABSTAINS))


@pytest.mark.parametrize(("package", "make"), [("ragas", ragas_metric), ("deepeval", deepeval_metric)])
def test_a_missing_package_is_named_before_a_model_loads(monkeypatch, package, make):
    class Absent:
        def find_spec(self, name, *_):
            if name == package:
                raise ModuleNotFoundError(name=name)

    for name in [name for name in sys.modules if name.startswith((package, f"citetrace.metrics.for_{package}"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(sys, "meta_path", [Absent(), *sys.meta_path])
    monkeypatch.setattr(Checker, "__init__", None)
    with pytest.raises(CitetraceError, match=f"pip install {package}"):
        make()


@needs("ragas")
def test_ragas_evaluates_and_scores_with_it(checker):
    from ragas import EvaluationDataset, evaluate

    rows = [{"user_input": "What?", "retrieved_contexts": SOURCES, "response": one} for one in (GOOD, HALF, ABSTAINS)]
    rows.append(rows[0] | {"response": GOOD.replace("[1]", "[a]"), "retrieved_context_ids": ["a", "b"]})
    metric = ragas_metric(checker, name="support")
    scores = evaluate(EvaluationDataset.from_list(rows), [metric], raise_exceptions=True, show_progress=False)
    assert list(scores.to_pandas()["support"]) == pytest.approx([1, 0.5, math.nan, 1], nan_ok=True)
    one, (other,) = metric.score(**rows[1]), asyncio.run(metric.abatch_score(rows[1:2]))
    assert (one.value, other.value, "no_such_source" in one.reason) == (0.5, 0.5, True)


@needs("deepeval")
@pytest.mark.parametrize("run_async", [True, False])
def test_deepeval_evaluates_with_it(checker, run_async):
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, DisplayConfig
    from deepeval.test_case import LLMTestCase

    expected = {GOOD: (1, True), HALF: (0.5, False), ABSTAINS: (None, False), FALSE_CITATION: (1, False)}
    cases = [LLMTestCase(input="What?", actual_output=answer, retrieval_context=SOURCES) for answer in expected]
    how = {"async_config": AsyncConfig(run_async=run_async), "display_config": DisplayConfig(show_indicator=False)}
    results = evaluate(cases, [deepeval_metric(checker)], **how).test_results
    assert {one.actual_output: (one.metrics_data[0].score, one.success) for one in results} == expected


@needs("deepeval")
def test_deepeval_asserts_with_it_and_never_reads_the_ideal_context(checker):
    from deepeval import assert_test
    from deepeval.errors import MissingTestCaseParamsError
    from deepeval.test_case import LLMTestCase

    case, lenient = (
        LLMTestCase(input="What?", actual_output=HALF, retrieval_context=SOURCES),
        deepeval_metric(checker, threshold=0.5),
    )
    assert_test(case, [lenient])
    with pytest.raises(AssertionError, match="no_such_source"):
        assert_test(case, [deepeval_metric(checker)])
    assert (lenient.measure(case), lenient.is_successful()) == (0.5, True)
    with pytest.raises(MissingTestCaseParamsError, match="retrieval_context"):
        lenient.measure(LLMTestCase(input="What?", actual_output=GOOD, context=SOURCES))
    assert not lenient.is_successful()
