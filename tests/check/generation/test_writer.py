"""Writing against stock generation, and its signals against a replay."""

import numpy as np
import pytest
import tiny
import torch

from citetrace import Checker
from citetrace.check.detector import load_detector
from citetrace.check.generation import writer
from citetrace.check.generation.decoder import DecodingSettings
from citetrace.check.generation.draft import LiveChecker, Report
from citetrace.check.generation.writer import Begun, write_reports
from citetrace.check.scorers.loading import internal_scorer, load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.settings import Replay
from citetrace.io.records import Failure, Question
from citetrace.model.loading import load

TOKENIZER = tiny.tokenizer()
GOOD = "The house table window garden book water"
SOURCES = [{"id": "1", "text": f"{GOOD}."}, {"id": "12", "text": "The river money forest trunk tree bank."}]
END = TOKENIZER.eos_token_id


def question(text="How much?", sources=SOURCES, **fields):
    return Question(id=text, question=text, sources=sources, **fields)


def write(model, questions, style, batch_size=3, **options):
    return list(write_reports(model, questions, style, batch_size=batch_size, **options))


def reports(events):
    return [event for event in events if isinstance(event, Report)]


def ids(text):
    return TOKENIZER(text, add_special_tokens=False).input_ids


@pytest.fixture
def script(monkeypatch):
    """Have the model run as usual, but want whatever continues the first of these texts that it can."""

    def install(*texts, spell=ids):
        advance, steps = writer.advance, []

        def scripted(model, feeds):
            logits = advance(model, feeds)
            for row, feed in zip(logits, feeds, strict=True):
                written = TOKENIZER.decode(feed.ids).partition("assistant\n")[2]
                steps.append(written)
                for rank, text in enumerate(text for text in texts if text.startswith(written)):
                    wanted = [*spell(text[len(written) :]), END][0]
                    row[wanted] = max(row[wanted], 100 - rank)
            return logits

        monkeypatch.setattr(writer, "advance", scripted)
        return steps

    return install


def assert_equal_to_replay(model, report):
    (replayed,) = internal_scorer(model, Replay()).read([report.answer])
    assert [reading.reason for reading in report.readings] == [reading.reason for reading in replayed]
    assert any(reading.arrays for reading in replayed)
    for ours, theirs in zip(report.readings, replayed, strict=True):
        assert ours.arrays.keys() == theirs.arrays.keys()
        for name, values in theirs.arrays.items():
            np.testing.assert_allclose(ours.arrays[name], values, atol=1e-4, rtol=1e-4, err_msg=name)


def test_free_writing_is_stock_generation(stock):
    model = load(stock, tokenizer=TOKENIZER)
    for report in reports(write(model, [question(), question("Which tree is old?")], DecodingSettings(12))):
        prompt = torch.tensor([ids(report.answer.record.prompt)])
        generated = stock.generate(prompt, max_new_tokens=12, do_sample=False, eos_token_id=[0, 1, 2], pad_token_id=2)
        expected = TOKENIZER.decode(generated[0, prompt.shape[1] :], skip_special_tokens=True)
        assert report.answer.record.answer == expected.rstrip()


def test_constrained_signals_equal_a_replay(stock):
    model = load(stock, tokenizer=TOKENIZER)
    style = DecodingSettings(60, temperature=0.8, constrained=True)
    for report in reports(write(model, [question(), question("Which tree is old?")], style)):
        assert_equal_to_replay(model, report)


@pytest.mark.parametrize("by_letter", [False, True], ids=["usual tokens", "unusual tokens"])
def test_free_signals_equal_a_replay(stock, script, by_letter):
    text = "The dose [1] is cheap [Source: 12]. It is old. [1, 9]\n[12] A tree (Source 1).\nTake it [1]"
    script(text, spell=(lambda rest: ids(rest[:1])) if by_letter else ids)
    model = load(stock, tokenizer=TOKENIZER)
    (report,) = reports(write(model, [question()], DecodingSettings(200)))
    assert (report.answer.record.answer, report.finish) == (text, "stop")
    assert_equal_to_replay(model, report)


def test_the_prompt_and_the_report_are_read_once(script):
    script(f"{GOOD} [1]. It is cheap [12]. It is old [1].")
    model = load(tiny.model(), tokenizer=TOKENIZER)
    forward, read = model._forward, []
    model._forward = lambda runs: read.extend(run for run in runs if run.knockout is None) or forward(runs)
    (report,) = reports(write(model, [question()], DecodingSettings(200)))
    record = report.answer.record
    assert sum(len(run.tokens) for run in read if run.memory) == len(ids(record.prompt) + ids(record.answer))
    assert sum(len(run.tokens) for run in read if not run.memory) <= 2  # finding the final norm


@pytest.mark.parametrize(
    ("wanted", "style", "expected", "finish"),
    [
        (
            [
                "Take 2.5 mg, Dr. Anna said. Then",
                "Take 2.5 mg, Dr. Anna said [Source: 12]. Why?",
                "Take 2.5 mg, Dr. Anna said [Source: 12]. Why [Source: 1]?",
            ],
            {},
            "Take 2.5 mg, Dr. Anna said [Source: 12]. Why [Source: 1]?",
            "stop",
        ),
        (
            [
                "# Dose\nSteps:\n1. Take it\n",
                "# Dose\nSteps:\n1. Take it [Source: 7].",
                "# Dose\nSteps:\n1. Take it [Source: 1].",
            ],
            {},
            "# Dose\nSteps:\n1. Take it [Source: 1].",
            "stop",
        ),
        (["As in [Source: 1]", "As in the old book [Source: 1]."], {}, "As in the old book [Source: 1].", "stop"),
        (["It is very cheap [Source: 1]. " * 5], {}, "It is very cheap [Source: 1]. " * 2, "repetition"),
        (["It is very cheap [Source: 1]. " * 5], {"sentences": 3}, "It is very cheap [Source: 1]. " * 3, "stop"),
        (["The drug is cheap", "The drug [Source: 12]."], {"max_tokens": 2}, "The drug [Source: 12].", "length"),
        (["It is old (Source: 1).", "It is old [Source: 12]."], {}, "It is old [Source: 12].", "stop"),
        (
            ["```\nx = a\n```\nRun the old code [Source: 1]."],
            {},
            "```\nx = a\n```\nRun the old code [Source: 1].",
            "stop",
        ),
    ],
    ids=[
        "sentences",
        "headings and unknown ids",
        "own markers",
        "repetition",
        "a set number",
        "cut short",
        "other markers",
        "code",
    ],
)
def test_every_sentence_gets_one_marker(script, wanted, style, expected, finish):
    script(*wanted)
    model = load(tiny.model(), tokenizer=TOKENIZER)
    events = write(model, [question()], DecodingSettings(**{"max_tokens": 200} | style, constrained=True))
    (report,) = reports(events)
    assert (report.answer.record.answer, report.finish) == (expected.strip(), finish)
    assert "".join(event for event in events if isinstance(event, str)) == expected.strip()


@pytest.mark.parametrize("seed", range(8))
def test_a_report_streams_in_order_and_does_not_depend_on_its_batch(seed):
    model = load(tiny.model(seed=seed), tokenizer=TOKENIZER)
    questions = [question("A?"), Failure(id="x", error="line 2"), question("B?", ["Old."]), question("C?")]
    style = DecodingSettings(50, temperature=1, seed=seed, constrained=bool(seed % 2))
    together, alone = (write(model, questions, style, batch_size=size) for size in (3, 1))
    assert [r.answer.record for r in reports(together)] == [r.answer.record for r in reports(alone)]
    order, text = [], ""
    for event in together:
        if isinstance(event, Begun | Failure):
            order.append(event.record.id if isinstance(event, Begun) else event.id)
            text = ""
        elif isinstance(event, str):
            text += event
        else:
            assert text == event.answer.record.answer
    assert order == ["A?", "x", "B?", "C?"]


@pytest.mark.parametrize("constrained", [False, True])
def test_a_doubtful_citation_is_marked_as_soon_as_its_sentence_ends(script, detector_file, constrained):
    first = f"{GOOD} [Source: 12]"
    steps = script(f"{first}. {GOOD} today [Source: 1].")
    model, detector = load(tiny.model(), tokenizer=TOKENIZER), load_detector(detector_file)
    checker = LiveChecker(detector, load_models(detector, Runtime(model)))
    shown, written_when_marked = "", None
    for event in write_reports(
        model, [question()], DecodingSettings(200, constrained=constrained), batch_size=1, checker=checker
    ):
        shown += event if isinstance(event, str) else ""
        if "*" in shown and written_when_marked is None:
            written_when_marked = steps[-1]
    assert written_when_marked == f"{first}." + ("" if constrained else " The")
    assert shown == event.result.marked == f"{first}*. {GOOD} today [Source: 1]."
    record = event.answer.record
    assert event.result == Checker(detector_file).check(record)


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("detector_name", ["detector_file", "verifier_file"])
def test_a_flagged_citation_is_rechosen_before_the_model_writes_on(script, request, detector_name, constrained):
    first, second = f"{GOOD} [Source: %s].", f" {SOURCES[1]['text'][:-1]} [Source: %s]."
    # Only after the first citation is mended does the model want the second sentence.
    script(first % 12 + " The end.", first % 1 + second % 1)
    model, path = load(tiny.model(), tokenizer=TOKENIZER), request.getfixturevalue(detector_name)
    detector = load_detector(path)
    checker = LiveChecker(detector, load_models(detector, Runtime()), rechoose=True)
    style = DecodingSettings(200, constrained=constrained, sentences=2 if constrained else None)
    events = write(model, [question()], style, checker=checker)
    (report,) = reports(events)
    assert "".join(event for event in events if isinstance(event, str)) == first % 1 + second % 12
    assert [(one.claim, one.written, one.chosen) for one in report.rechosen] == [(0, "12", "1"), (1, "1", "12")]
    assert report.result.passed
    assert report.result == Checker(path).check(report.answer.record)
    assert_equal_to_replay(model, report)


@pytest.mark.parametrize("cited", [1, 2, 10, 11])
def test_ids_that_begin_alike_are_told_apart(script, cited):
    script(text := f"It is very old [Source: {cited}].")
    model = load(tiny.model(), tokenizer=TOKENIZER)
    (report,) = reports(write(model, [question(sources=["A tree."] * 11)], DecodingSettings(99, constrained=True)))
    assert report.answer.record.answer == text
    assert_equal_to_replay(model, report)


def test_a_records_own_prompt_is_used_only_if_it_can_be():
    model = load(tiny.model(), tokenizer=TOKENIZER)
    own = f"Read: {GOOD}."
    asked = [question(prompt=own), question(prompt=" "), question(prompt=own, answer="Old."), question(prompt="Why?")]
    events = write(model, asked, DecodingSettings(2))
    assert ["Read:" in report.answer.record.prompt for report in reports(events)] == [True, False, False]
    assert all(GOOD in report.answer.record.prompt for report in reports(events))
    assert "holds no source's text" in events[-1].error


def test_what_cannot_be_written_fails_alone():
    model = load(tiny.model("gpt2", max_position_embeddings=160), tokenizer=TOKENIZER)
    questions = [question("long", ["Old tree. " * 90]), question("id", [{"id": "a]", "text": "Old."}]), question()]
    long, bad_id, *rest = write(model, questions, DecodingSettings(500, constrained=True))
    assert "leaves no room in the model's window of 160" in long.error
    assert "'a]' cannot stand in a marker" in bad_id.error
    assert rest[-1].finish == "length"
