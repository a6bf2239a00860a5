"""Programs written against the release keep working."""

import json
from pathlib import Path

import numpy as np
import pytest
from released import public
from released.public import assert_holds, assert_same_results, command, read_json, read_lines, succeed

from citetrace import Checker, CitetraceError, Failure, Result, Trace, Tracer, read_signals


def assert_kept(part, now):
    released = set(read_json("interface.json")[part])
    demands = {fact for fact in released if fact.startswith(public.REQUIRED)}
    assert sorted(released - demands - now) == []

    def owner(fact):
        """Give the function, command or object that makes the demand."""
        path = fact.removeprefix(public.REQUIRED)
        return path[: max(map(path.rfind, "(. "))]

    added = {fact for fact in now - demands if fact.startswith(public.REQUIRED)}
    known = released | {fact.partition(" may be ")[0] for fact in released}
    assert sorted(fact for fact in added if owner(fact) in known) == []


def test_names_signatures_and_fields_remain():
    assert_kept("python", public.python_interface())


def test_commands_flags_and_choices_remain():
    assert_kept("commands", public.command_interface())


def test_routes_and_request_fields_remain(client):
    assert_kept("http", public.http_interface(client))


def test_the_server_checks_as_it_did(client):
    results = [client.post("/v1/check", json=record).json() for record in read_lines("answers.jsonl")]
    assert_same_results(results, read_lines("results/reread.jsonl"))


def test_the_server_explains(client):
    reply = client.post("/v1/explain", json={"prompt": public.PROMPT, "expected": public.EXPECTED, "raw": True})
    assert reply.json().keys() >= read_json("trace.json").keys()


def test_the_servers_other_routes_answer(client):
    assert_holds(client.get("/health").json(), {"status": "ready", "model": "model"})
    assert [client.get(path).status_code for path in ("/", "/metrics")] == [200, 200]
    refusal = client.post("/v1/check", json={"sources": ["Take 10 mg."]})
    assert refusal.status_code == 422
    assert "answer" in refusal.json()["detail"]


def test_a_checker_takes_a_record_in_each_way():
    checker, record = Checker("detectors/reread.json", model=Path("model")), read_lines("answers.jsonl")[0]
    many, failure = checker.check_many([record, {"id": "bad"}])
    for result in (checker.check(record), checker.check(**record), checker(record), many):
        assert isinstance(result, Result)
        assert_same_results([json.loads(result.to_json())], read_lines("results/reread.jsonl")[:1])
    assert isinstance(failure, Failure)
    assert failure.id == "bad"
    with pytest.raises(CitetraceError):
        checker.check({"id": "bad"})


def test_exit_statuses_keep_their_meaning():
    assert command("check", "answers.jsonl", "--detector", "detectors/fast.json", "--fail-on-flag").status == 1
    assert command("check", "missing.jsonl", "--detector", "detectors/fast.json").status == 2


def test_a_tracer_explains():
    trace, stored = Tracer("model").explain(public.PROMPT, public.EXPECTED, raw=True), Trace.load("trace.json")
    assert (trace.answer, trace.right, trace.outcome) == (stored.answer, stored.right, stored.outcome)
    assert trace.margin == pytest.approx(stored.margin, abs=1e-3)


@pytest.mark.parametrize("reading", ["reread", "replay"])
def test_signals_keep_their_keys_axes_and_shapes(reading):
    succeed("signals", "answers.jsonl", "--model", "model", "--reading", reading, "-o", "now.npz")
    arrays = read_signals(read_lines("answers.jsonl"), model="model", reading=reading)
    with np.load(f"signals/{reading}.npz") as stored, np.load("now.npz") as written:
        header = json.loads(stored["header"].item())
        assert json.loads(written["header"].item()).keys() >= header.keys()
        for name, axes in header["axes"].items():
            assert list(arrays.axes[name]) == axes
            for now in (arrays[name], written[name]):
                if name in ("layer", "head", "hidden") or axes == ["citation"]:
                    assert now.shape == stored[name].shape, name
                # An axis of summaries may grow at its end.
                assert all(size >= old for size, old in zip(now.shape, stored[name].shape, strict=True)), name
                if stored[name].dtype.kind != "f":
                    assert now[: len(stored[name])].tolist() == stored[name].tolist(), name
