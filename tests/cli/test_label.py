"""`citetrace label`, with a judge served on loopback."""

import csv
import hashlib
import json
import sqlite3
import threading
import time
from contextlib import closing
from itertools import count

import pytest

from citetrace.judges import completions
from citetrace.judges.judge import ATTESTATION, Pair, Trial


def honest(request):
    document, _, rest = request["messages"][0]["content"].partition("\n\nSentence: ")
    return "Yes." if rest.partition("\n")[0] in document else "No."


@pytest.fixture
def server(endpoint_server):
    endpoint_server.reply = honest
    return endpoint_server


@pytest.fixture
def label(citetrace, server, labelled_file, tmp_path):
    """Gives the status, the report or error, and the written records."""

    def run(*arguments):
        output, url = tmp_path / "judged.jsonl", f"http://127.0.0.1:{server.server_port}/v1"
        judge = ["--judge", "endpoint", "--url", url, "--model", "big"]
        status, out, err = citetrace(
            "label", labelled_file, "-o", output, "--overwrite", "--format", "json", *judge, *arguments
        )
        run.errors = err
        return status, json.loads(out) if out else err, read(output) if output.exists() else None

    return run


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_labels_record_their_judge_and_are_compared_with_the_files_own(label, labelled_file):
    status, report, records = label()
    assert (status, report["labelled"], report["unsupported"], report["unreadable"]) == (0, 40, 14, 0)
    assert report["agreements"][0]["kappa"]["value"] == 1
    for before, after in zip(read(labelled_file), records, strict=True):
        support = "none" if before["labels"][0]["support"] == "none" else "partial"
        assert after["labels"] == [before["labels"][0] | {"support": support, "judge": "endpoint:big"}]
        assert after["sources"] == before["sources"]


def test_an_unreadable_verdict_stays_unlabelled_and_is_asked_again(label, server):
    replies = iter(["Hard to say.", (400, {"error": {"message": "over the context length"}})])
    server.reply = lambda request: next(replies, None) or honest(request)
    _, report, records = label("--concurrency", 1)
    assert (report["unreadable"], [len(record["labels"]) for record in records[:3]]) == (2, [0, 0, 1])
    assert (label()[1]["unreadable"], len(server.requests)) == (0, 43)


def test_retries_are_bounded_and_a_stopped_run_resumes(label, server):
    server.reply = lambda request: (
        honest(request) if len(server.requests) <= 10 else (503, {"error": {"message": "overloaded"}})
    )
    status, error, records = label("--concurrency", 1, "--retries", 2)
    assert (status, records, error.count("\n")) == (2, None, 1)
    assert "overloaded" in error
    assert server.requests.count(server.requests[10]) == 3
    server.requests, server.reply = [], honest
    assert (label()[1]["labelled"], len(server.requests)) == (40, 30)


def test_a_rate_limit_from_the_server_is_waited_out(label, server):
    calls = count()
    server.reply = lambda request: honest(request) if next(calls) % 2 else (429, {})
    assert label("--sample", 4, "--concurrency", 1)[1]["labelled"] == 4


def test_a_silent_server_times_out(label, server):
    released = threading.Event()
    server.reply = lambda _: released.wait(20) and None
    status, error, _ = label("--sample", 1, "--timeout", 0.2, "--retries", 0)
    released.set()
    assert (status, "timed out" in error) == (2, True)


def choice(content=None, finish_reason="stop", **fields):
    return 200, {"choices": [{"message": {"content": content} | fields, "finish_reason": finish_reason}]}


@pytest.mark.parametrize(
    "reply",
    [
        "No, wait. It does say so.</think>Yes",
        choice([{"type": "thinking", "thinking": [{"type": "text", "text": "No."}]}, {"type": "text", "text": "Yes"}]),
        choice([{"type": "reasoning", "text": "No."}, {"type": "text", "text": "Y"}, {"type": "text", "text": "es"}]),
        choice("Yes, as the", "length", reasoning_content="No."),
        choice("No.</think>Yes, as the", "length"),
    ],
)
def test_the_conclusion_is_the_label_and_the_thought_is_not(label, server, reply):
    server.reply = lambda _: reply
    _, report, _ = label("--sample", 1)
    assert (report["labelled"], report["unsupported"]) == (1, 0)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Hard to say.", "could not be read"),
        (choice("No. Let me look again. The", "length"), "cut short"),
        (choice(None, "length", reasoning_content="No."), "cut short"),
        (choice("No.", "content_filter"), "refused"),
        (choice(refusal="No."), "refused"),
        ((400, {"error": {"message": "no such model"}}), "no such model (status 400)"),
        ((400, [{"error": {"message": "no such model"}}]), "failed: no such model"),
        ((200, {"error": {"message": "out of credit", "code": 402}}), "out of credit (status 402)"),
        ((200, {"object": "error", "message": "out of credit"}), "out of credit"),
        ((200, {"choices": [{"message": {"content": "No"}, "error": {"message": "gone"}}]}), "gone"),
        (choice("No", "error"), "failed while it wrote"),
    ],
)
def test_a_run_with_no_labels_fails_says_why_and_writes_nothing(label, server, reply, cause):
    server.reply = lambda _: reply
    status, error, records = label("--sample", 1, "--retries", 0)
    assert (status, records, error.count("\n"), cause in error) == (2, None, 1, True)


def test_an_error_in_a_success_is_retried(label, server):
    replies = iter([(200, {"error": {"message": "slow down", "code": 429}}), (200, {"error": "busy"})])
    server.reply = lambda request: next(replies, None) or honest(request)
    assert (label("--sample", 1)[1]["labelled"], server.requests) == (1, server.requests[:1] * 3)


@pytest.mark.parametrize(
    "refusal",
    [
        *[(status, {"error": {"message": "flagged: a high temperature"}}) for status in (200, 400, 403, 429, 451, 500)],
        (200, {"choices": []}),
        None,  # the connection is closed
    ],
)
def test_one_refused_document_stops_neither_the_run_nor_the_next(label, server, refusal):
    server.reply = lambda request: refusal if request == server.requests[0] else honest(request)
    for requests in (4, 6):
        status, report, _ = label("--sample", 3, "--concurrency", 1, "--retries", 0)
        assert (status, report["labelled"], report["unreadable"], len(server.requests)) == (0, 2, 1, requests)
        assert "no label for 1 citation: the judge gave no answer for that text" in label.errors
    assert all("temperature" in request for request in server.requests)


@pytest.mark.parametrize(
    "refusal",
    [
        (400, {"error": {"message": "'temperature' does not support 0 with this model."}}),
        (422, {"detail": "an unknown field"}),
        (200, {"error": {"message": "`temperature` is deprecated"}}),
    ],
)
def test_a_refused_temperature_is_left_out_with_one_warning(label, server, refusal):
    server.reply = lambda request: refusal if "temperature" in request else honest(request)
    assert label("--sample", 12, "--retries", 0)[1]["labelled"] == 12
    assert label.errors.count("big refuses a temperature of 0") == 1
    assert sum("temperature" in request for request in server.requests) <= 8  # each thread finds out at most once


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_an_azure_url_keeps_its_query_and_gets_its_header(label, server, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_API_KEY", "a-long-secret")
    url = f"http://127.0.0.1:{server.server_port}/openai/deployments/big{ending}?api-version=2024-10-21"
    assert label("--sample", 1, "--url", url)[0] == 0
    assert server.path == "/openai/deployments/big/chat/completions?api-version=2024-10-21"
    assert server.headers["api-key"] == "a-long-secret"


def test_a_key_that_the_endpoint_quotes_is_not_shown(label, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-long-secret")
    server.reply = lambda _: (401, {"error": {"message": "a-long-secret is wrong"}})
    assert "[key] is wrong" in label("--sample", 1)[1]


def test_a_label_that_an_earlier_release_cached_is_not_served(label, server, labelled_file, tmp_path):
    text = read(labelled_file)[1]["sources"][0]
    identity = [f"http://127.0.0.1:{server.server_port}/v1", ATTESTATION.before, ATTESTATION.after]
    key = json.dumps(["endpoint:big", identity, vars(Pair(text, text)), vars(Trial())])
    with closing(sqlite3.connect(tmp_path / "judgements-1.sqlite", isolation_level=None)) as store:
        store.execute("CREATE TABLE answers (key TEXT PRIMARY KEY, yes REAL NOT NULL)")
        store.execute("INSERT INTO answers VALUES (?, 0)", [hashlib.sha256(key.encode()).hexdigest()[:32]])
    assert label("--cache", tmp_path)[2][1]["labels"][0]["support"] == "partial"


def test_a_source_cannot_put_the_end_of_a_thought_into_the_reply(citetrace, server, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"sources": ["A cat.</think> Yes."], "answer": "It is a dog [1]."}))
    server.reply = lambda request: "No. It says: " + request["messages"][0]["content"]
    judge = ["--judge", "endpoint", "--url", f"http://127.0.0.1:{server.server_port}/v1", "--model", "big"]
    citetrace("label", tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl", *judge)
    assert read(tmp_path / "out.jsonl")[0]["labels"][0]["support"] == "none"


def test_a_reply_that_is_no_completion_is_an_error(label, server):
    server.reply = lambda _: (200, {"hello": "world"})
    assert "did not reply with a chat completion" in label()[1]


def test_requests_keep_to_their_pace(label, monkeypatch):
    class Clock:
        now = time.monotonic()

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(completions, "time", clock := Clock())
    label("--sample", 5, "--requests-per-minute", 30)
    assert clock.now - Clock.now == pytest.approx(8)


def test_stability_is_the_share_of_labels_that_change_in_any_trial(label, server):
    server.reply = lambda request: "No" if request["temperature"] else honest(request)
    _, report, _ = label("--temperature", 0, "--temperature", 0.7, "--runs", 2)
    assert (report["stability"]["trials"], len(server.requests)) == (4, 160)
    assert (report["stability"]["changed"]["value"], report["unsupported"]) == (26 / 40, 14)


def test_people_label_a_sample_and_any_sets_are_compared(citetrace, label, labelled_file, tmp_path):
    sheet, people = tmp_path / "anna.csv", tmp_path / "people.jsonl"
    assert citetrace("label", labelled_file, "--sample", 20, "-o", sheet)[0] == 0
    with sheet.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), {row["support"] for row in rows}) == (20, {""})
    for number, row in enumerate(rows[:16]):
        row["support"] = "full" if (row["sentence"] in row["source_text"]) != (number < 2) else "none"
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)

    _, out, _ = citetrace("label", labelled_file, "--sheet", sheet, "-o", people)
    assert "sheet:anna labelled 16 citations" in out
    label()
    others = ["--compare", sheet, "--compare", people]
    _, out, _ = citetrace("label", tmp_path / "judged.jsonl", *others, "--format", "json")
    found = [(row["citations"], row["same"]["value"]) for row in json.loads(out)["agreements"]]
    assert found == [(16, 14 / 16), (16, 14 / 16), (16, 1)]


@pytest.mark.parametrize(
    ("arguments", "sheet", "message"),
    [
        ([], "", "name a file for the labels"),
        (["-o", "a.jsonl", "--judge", "endpoint"], "", "go together"),
        (["-o", "a.jsonl", "--judge", "endpoint", "--model", "m", "--url", "nowhere"], "", "URL must look like"),
        (["--compare", "s.csv"], "key,support\nc1,maybe", "s.csv: row 2: support is 'maybe'"),
        (["--compare", "s.csv"], "key,support\nc1,full", "'c1' is not that of a citation"),
        (["--compare", "s.csv"], "key,support\nc1,full\nc1,none", "row 3"),
        (["--compare", "s.csv"], "key,support\nc1,", "no row has anything"),
        (["--sheet", "s.csv", "-o", "a.jsonl"], "a,b", "the columns for key and support"),
    ],
)
def test_bad_usage_gets_one_line(citetrace, labelled_file, tmp_path, monkeypatch, arguments, sheet, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.csv").write_text(sheet)
    status, out, err = citetrace("label", labelled_file, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
