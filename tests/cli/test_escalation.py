"""`check --escalate`, with an endpoint served on loopback."""

import json
import math

import pytest

from citetrace import Checker, CitetraceError
from citetrace.check import escalation

CLAIMS = [f"The house table window garden book {word}" for word in ("water", "river", "money", "forest", "trunk")]
RECORD = {"sources": [f"{claim}." for claim in CLAIMS], "question": "Which?"}
RECORD["answer"] = " ".join(f"{claim} [{number}]." for number, claim in enumerate(CLAIMS, start=1))
WRONG = {"sources": ["The car place person food."], "answer": f"{CLAIMS[0]} [1]."}


@pytest.fixture
def everything_near(monkeypatch):
    monkeypatch.setattr(escalation, "_NEAR", math.inf)


@pytest.fixture
def checker(verifier_file, endpoint_server):
    url = f"http://127.0.0.1:{endpoint_server.server_port}/v1"
    return lambda share=1.0: Checker(verifier_file, escalate=url, escalate_model="big", escalate_share=share)


@pytest.mark.usefixtures("everything_near")
@pytest.mark.parametrize(
    ("reply", "claim", "kind", "citation"),
    [
        ("**Contradicted**: it says otherwise", "suspect", "contradicted", "suspect"),
        ("<think>supported?</think>Not supported.", "suspect", "unsupported", "suspect"),
        ("Unsupported, at first sight.</think>supported", "ok", None, "ok"),
        ("partly_supported", "suspect", "partly_supported", "ok"),
        ("Supported.", "ok", None, "ok"),
    ],
)
def test_the_endpoint_decides_and_is_named(checker, endpoint_server, reply, claim, kind, citation):
    endpoint_server.reply = lambda _: reply
    result = checker().check(sources=f"{CLAIMS[0]}.", answer=f"{CLAIMS[0]} [1].")
    (one,) = result.claims
    assert (one.verdict, one.kind, result.citations[0].verdict, one.decided_by) == (
        claim,
        kind,
        citation,
        "endpoint:big",
    )


@pytest.mark.usefixtures("everything_near")
def test_a_flag_can_be_lifted_and_the_risk_stays(checker, endpoint_server, verifier_file):
    endpoint_server.reply = lambda _: "supported"
    twice = WRONG | {"answer": WRONG["answer"].replace("table", "table [1],")}
    local, second = Checker(verifier_file).check(twice), checker().check(twice)
    assert (local.passed, second.passed, second.claims[0].risk) == (False, True, local.claims[0].risk)


@pytest.mark.usefixtures("everything_near")
def test_the_nearest_claims_go_within_the_share_and_are_cached(checker, endpoint_server):
    endpoint_server.reply = lambda _: "supported"
    results = list(checker(0.3).check_many([RECORD, RECORD]))
    sent = [[claim.decided_by != "detector" for claim in result.claims] for result in results]
    assert list(map(sum, sent)) == [2, 1]
    gaps = [abs(claim.risk - results[0].detector.claim_threshold) for claim in results[0].claims]
    assert gaps[sent[1].index(True)] == min(gaps)
    assert len(endpoint_server.requests) == 2
    assert "Question:\nWhich?" in endpoint_server.requests[0]["messages"][0]["content"]


@pytest.mark.usefixtures("everything_near")
def test_the_detectors_evidence_is_sent_though_shared_words_miss_it(checker, endpoint_server, monkeypatch):
    monkeypatch.setattr("citetrace.check.passages._by_merit", lambda *_: [(0, 0)])
    endpoint_server.reply = lambda _: "supported"
    checker().check(sources="The old town. " * 1000 + f"{CLAIMS[0]}.", answer=f"{CLAIMS[0]} [1].")
    assert CLAIMS[0] in endpoint_server.requests[0]["messages"][0]["content"].partition("Claim:")[0]


def test_a_claim_far_from_the_threshold_is_not_sent(checker, endpoint_server, monkeypatch):
    monkeypatch.setattr(escalation, "_NEAR", 1e-6)
    assert {claim.decided_by for claim in checker().check(RECORD).claims} == {"detector"}
    assert endpoint_server.requests == []


@pytest.mark.usefixtures("everything_near")
@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        ((503, {"error": {"message": "busy"}}), "busy", 4),
        ((200, {}), "chat completion", 2),
        ((200, {"error": {"message": "no credit", "code": 402}}), "no credit", 2),
        ("No idea", "be read", 2),
        ("Yes, but only partly", "be read", 2),
        ("Supported: no", "be read", 2),
    ],
)
def test_on_a_failure_the_local_verdict_stands(checker, endpoint_server, verifier_file, reply, cause, requests):
    """An endpoint that failed is left in peace for the second answer."""
    endpoint_server.reply = lambda _: reply
    local = Checker(verifier_file).check(WRONG)
    for result in checker().check_many([WRONG, WRONG]):
        assert (result.claims, result.citations) == (local.claims, local.citations)
        assert "the local verdict stands" in result.warnings[-1]
        assert cause in result.warnings[-1]
    assert len(endpoint_server.requests) == requests


@pytest.mark.usefixtures("everything_near")
def test_a_refused_claim_or_temperature_costs_the_next_answer_nothing(checker, endpoint_server):
    def reply(request):
        if "temperature" in request:
            return 400, {"error": {"message": "temperature is not supported"}}
        return (403, {"error": "flagged"}) if "car place" in request["messages"][0]["content"] else "supported"

    endpoint_server.reply = reply
    refused, after = checker().check_many([WRONG, RECORD])
    assert "flagged (status 403)" in refused.warnings[-1]
    assert {claim.decided_by for claim in after.claims} == {"endpoint:big"}


@pytest.mark.usefixtures("everything_near")
def test_the_command_shows_who_decided(citetrace, endpoint_server, verifier_file, tmp_path):
    endpoint_server.reply = lambda _: "contradicted"
    (tmp_path / "in.jsonl").write_text(json.dumps(WRONG))
    options = ["--escalate", f"http://127.0.0.1:{endpoint_server.server_port}/v1", "--escalate-model", "big"]
    status, out, _ = citetrace("check", tmp_path / "in.jsonl", "--detector", verifier_file, *options)
    assert (status, "decided by endpoint:big" in out, "contradicted" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"escalate_model": None}, "needs both"),
        ({"escalate": "localhost"}, "must look like"),
        ({"escalate_share": 0}, "above 0"),
        ({"citations_only": True}, "is for claims"),
    ],
)
def test_bad_options_are_refused(verifier_file, options, message):
    with pytest.raises(CitetraceError, match=message):
        Checker(verifier_file, **{"escalate": "http://127.0.0.1:9/v1", "escalate_model": "big"} | options)
