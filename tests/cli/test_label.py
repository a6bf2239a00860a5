"""`citetrace label`, with a judge served on loopback."""

import csv
import json
import threading
import time
from itertools import count

import pytest

from citetrace.judges import endpoint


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


def test_an_endpoint_that_refuses_everything_is_an_error(label, server):
    server.reply = lambda _: (400, {"error": {"message": "temperature is not supported"}})
    assert "temperature is not supported" in label()[1]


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

    monkeypatch.setattr(endpoint, "time", clock := Clock())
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
