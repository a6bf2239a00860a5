"""Many traces: from a list, from a file, and back from their own file."""

import json
import re

import pandas as pd
import pytest
import tiny
from made_fix import made_fix

from citetrace import CitetraceError, Failure, Tracer
from citetrace.model.edits import Edit
from citetrace.model.planting import unembedding
from citetrace.trace.fields import TracedFix
from citetrace.trace.jobs import JobReader
from citetrace.trace.steering.fix import Fix
from citetrace.trace.stored import read_traces

LINES = [
    {"id": 7, "group": "found", "prompt": "Anna found a", "expected": " tree"},
    {"id": "bad", "prompt": "The firm is", "trigger": "car"},
    {"prompt": "The river is", "expected": " old", "trigger": "river"},
]
RECORD = {"id": "r", "sources": ["A tree.", "A car."], "answer": "A car [1]. A tree [1]. A bank [5]."}
VERDICTS = [("1", 7, "wrong_source", "2"), ("1", 19, "ok", None), ("5", 31, "no_such_source", None)]
CHECK = {"citations": [dict(zip(("source", "start", "verdict", "better_source"), v, strict=True)) for v in VERDICTS]}


@pytest.fixture(scope="module")
def tracer():
    return Tracer(tiny.model(), tokenizer=tiny.tokenizer(), resamples=2)


def jobs(tmp_path, text, name="in.jsonl"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return list(JobReader(raw=True).read(tmp_path / name))


def test_each_item_is_traced_as_it_would_be_alone(tracer):
    first, failure, last = tracer.explain_many(pd.DataFrame(LINES), raw=True)
    assert first == tracer.explain("Anna found a", " tree", raw=True).model_copy(update={"id": "7", "group": "found"})
    assert failure == Failure(id="bad", error="record 2: the trigger word 'car' is not in the prompt")
    assert last.trigger == ["river"]


def test_a_table_gives_the_same_requests_as_json_lines(tmp_path):
    table = "ID;Prompt;Expected answer;trigger;raw\r\na;The river is;old;['river'];FALSE\r\n;2 and 2 is;4;;\r\n"
    lines = [{"prompt": "The river is", "expected": "old", "trigger": "river", "raw": False}]
    lines.append({"prompt": "2 and 2 is", "expected": 4})
    from_table, from_lines = (
        jobs(tmp_path, "\ufeff" + table, "in.csv"),
        jobs(tmp_path, "\n".join(map(json.dumps, lines))),
    )
    assert [job.request for job in from_table] == [job.request for job in from_lines]
    assert [(job.id, job.request.raw) for job in from_table] == [("a", False), ("row 3", True)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "A tree', "broken JSON"),
        ("[1]", "expected an object with a prompt"),
        ('{"expected": "tree"}', "missing field 'prompt'"),
        ('{"prompt": ["A tree"]}', "the prompt must be a string"),
        ('{"prompt": "A tree", "raw": "perhaps"}', "field 'raw'"),
        ('{"question": "Which?", "context": "A tree."}', "together, under 'prompt'"),
        (json.dumps(RECORD), "missing field 'citation'"),
        (json.dumps(RECORD | {"citation": 9}), "there is no citation 9"),
        (json.dumps(RECORD | {"citation": 1, "answer": "A car [2].", "check": CHECK}), "not of this answer"),
        (json.dumps(CHECK | {"detector": {}}), "--keep-text"),
    ],
)
def test_a_bad_line_fails_in_its_place(tmp_path, line, message):
    good = json.dumps(LINES[0])
    before, failure, after = jobs(tmp_path, f"{good}\n{line}\n{good}\n")
    assert before.request == after.request
    assert failure.error.startswith("line 2: ")
    assert message in failure.error


@pytest.mark.parametrize("line", [RECORD | {"check": CHECK}, RECORD | CHECK | {"detector": {}}])
def test_a_checked_record_gives_a_job_for_each_flag(tmp_path, line):
    assert [(job.id, job.request.expected) for job in jobs(tmp_path, json.dumps(line))] == [("r#1", "2"), ("r#3", None)]


@pytest.mark.parametrize("more", [{"check": CHECK, "group": 3}, CHECK | {"detector": {}, "meta": {"group": "3"}}])
def test_a_records_group_goes_to_each_of_its_flags(tmp_path, more):
    assert [job.group for job in jobs(tmp_path, json.dumps(RECORD | more))] == ["3", "3"]


def test_a_stopped_run_is_finished_and_read_back(citetrace, model_folder, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "traces.jsonl"
    source.write_text("\n".join(map(json.dumps, LINES)))
    command = ["explain", "--from", source, "--raw", "--model", model_folder, "--resamples", 2, "-o", output]
    status, out, err = citetrace(*command)
    assert (status, out) == (2, "")
    assert "line 2: the trigger word" in err
    assert "2 traces: 2 wrong; 1 could not be traced." in err
    whole = output.read_bytes()
    assert [one.id for one in read_traces(output)] == ["7", "bad", "line 3"]

    marked = whole.replace(b'"id":"7"', b'"id":"8"')  # which would be lost if it were traced again
    output.write_bytes(marked[:-50])
    with pytest.raises(CitetraceError, match="line 3: broken JSON"):
        list(read_traces(output))
    assert "add --overwrite to replace it, or --resume" in citetrace(*command)[2]
    assert "another choice of options" in citetrace(*command, "--resume", "--seed", 1)[2]
    assert "2 traces: 2 wrong; 1 could" in citetrace(*command, "--resume")[2]
    assert output.read_bytes() == marked
    with pytest.raises(CitetraceError, match=r"in\.jsonl: line 1: not a trace"):
        list(read_traces(source))


def test_a_fix_is_in_force_and_recorded(citetrace, model_folder, tmp_path):
    stock, (wanted,) = tiny.model(), tiny.tokenizer()(" tree", add_special_tokens=False).input_ids
    fix = made_fix(model_folder, Edit({2: 500 * unembedding(stock, wanted)}))
    fix.save(tmp_path / "fix.json")
    options = ["--expected", " tree", "--raw", "--resamples", 2, "--steer", tmp_path / "fix.json", "--format", "json"]
    trace = json.loads(citetrace("explain", "Anna found a", *options)[1])
    assert (trace["outcome"], trace["fix"]["sha256"]) == ("right", Fix.load(tmp_path / "fix.json").report.sha256)
    assert trace["explanation"].startswith("All of this was measured with a fix in force. The model is right")
    with pytest.raises(CitetraceError, match="this fix was made for"):
        Tracer(tiny.model(seed=1), tokenizer=tiny.tokenizer(), steer=fix)


@pytest.mark.parametrize(("in_force", "own"), [(None, False), ("b" * 64, False), ("a" * 64, True)])
def test_a_steered_answer_is_the_models_own_only_with_that_fix(tracer, monkeypatch, in_force, own):
    monkeypatch.setattr(tracer, "_fix", in_force and TracedFix(sha256=in_force, summary=""))
    trace = tracer.explain_citation(RECORD | {"generator": "LlamaForCausalLM", "fix": "a" * 64}, 1)
    assert trace.citation.own_answer is own
    assert ("written with a fix that is not in force" in trace.explanation) is not own


def test_a_file_of_only_bad_lines_loads_no_model_and_replaces_nothing(citetrace, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "traces.jsonl"
    source.write_text('{"text": "A tree"}')
    output.write_text("kept")
    status, _, err = citetrace("explain", "--from", source, "--model", tmp_path / "none", "-o", output, "--overwrite")
    assert (status, output.read_text()) == (2, "kept")
    assert "no line can be traced; line 1: missing field 'prompt'" in err


@pytest.mark.parametrize(("claim", "replaced"), [(0, "9"), (1, None)])
def test_a_rechosen_citation_is_not_the_writers_own(tracer, claim, replaced):
    cited = re.search(r"\[(\w+)\]", RECORD["answer"])
    result = {"citations": [{"source": cited[1], "start": cited.start(1), "verdict": "suspect", "claim": 0}]}
    changes = [{"claim": claim, "written": "9", "chosen": cited[1]}, "another program's"]
    record = RECORD | {"answer": RECORD["answer"][: cited.end()], "generator": "LlamaForCausalLM"}
    (trace,) = tracer.explain_many([record | {"check": result, "rechosen": changes}])
    assert (trace.citation.rechosen_from, trace.citation.own_answer) == (replaced, replaced is None)
    assert ("the checker changed that" in trace.explanation) is (replaced is not None)
