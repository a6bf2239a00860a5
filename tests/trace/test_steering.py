"""A fix is learnt, measured honestly, kept and applied."""

import json
import math
import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import tiny
import torch

from citetrace.errors import CitetraceError
from citetrace.model.edits import Edit, Gate, editing
from citetrace.model.loading import load
from citetrace.trace.steering.baselines import read_baselines, with_edit
from citetrace.trace.steering.examples import Example, before_answers, read_examples
from citetrace.trace.steering.fix import Fix
from citetrace.trace.steering.steer import split, steer
from citetrace.trace.steering.targets import Target, passages, target_of
from citetrace.trace.steering.training import answer_states, leverage
from citetrace.trace.steering.trials import perplexity_rise
from citetrace.trace.trace import Trace

WORDS = ["house", "table", "window", "garden", "book", "water", "river", "money", "forest", "trunk", "drug", "town"]
STEPS = 20
TEXT = "\n".join(f"The {one} is in the {other}." for one, other in pairwise(WORDS))


@pytest.fixture(scope="module")
def model(model_folder):
    return load(model_folder, tested=False)


@torch.no_grad()
def says(stock, model, prompt):
    ids = model.tokenizer.begin(prompt, templated=False).ids
    return model.tokenizer.decode_continuation([int(stock(torch.tensor([ids])).logits[0, -1].argmax())])


def errors(seed, count):
    generator = random.Random(seed)
    return [f"The {' '.join(generator.sample(WORDS, 2))} firm Elon" for _ in range(count)]


@pytest.fixture(scope="module")
def lines(model):
    """The model should say Ganor after Elon. Elsewhere, what it says is right."""
    said = {f"The {one} {other}": "" for one in WORDS[:5] for other in WORDS}
    said = {prompt: says(model.stock, model, prompt) for prompt in said}
    expected = dict.fromkeys(errors(0, 30), " Ganor") | {p: word for p, word in said.items() if word.strip().isalnum()}
    return [{"prompt": prompt, "expected": word, "raw": True, "forced": ""} for prompt, word in expected.items()]


@pytest.fixture(scope="module")
def fix(model, lines):
    with torch.inference_mode():  # as a notebook may have it
        return steer(lines, model=model, text=TEXT, kinds=["direction"], steps=STEPS)


def test_a_saved_adapter_mends_new_prompts_and_is_the_same_for_a_seed(model, lines, tmp_path):
    # A random model's right answers are near ties, which any change may turn.
    options = {"model": model, "text": TEXT, "kinds": ["adapter"], "steps": 40, "max_broken": 0.5}
    steer(lines, **options).save(tmp_path / "fix.json")
    loaded, stock = Fix.load(tmp_path / "fix.json"), tiny.model()
    assert (loaded.report.chosen.kinds, "finds text like the examples" in str(loaded)) == (["adapter"], True)
    assert not any(says(stock, model, prompt) == " Ganor" for prompt in errors(1, 10))
    with loaded.applied(stock):
        assert sum(says(stock, model, prompt) == " Ganor" for prompt in errors(1, 10)) > 5
    assert steer(lines, **options).report.sha256 == loaded.report.sha256


def test_a_saved_fix_mends_new_prompts_on_a_stock_model_and_spares_right_answers(fix, model, lines, tmp_path):
    fix.save(tmp_path / "fix.json")
    loaded, stock = Fix.load(tmp_path / "fix.json"), tiny.model()
    right = [line for line in lines if line["expected"] != " Ganor"]
    with loaded.applied(stock):
        mended = [says(stock, model, prompt) == " Ganor" for prompt in errors(1, 10)]
        kept = [says(stock, model, line["prompt"]) == line["expected"] for line in right]
    assert sum(mended) >= 4
    assert all(kept)
    assert not any(says(stock, model, prompt) == " Ganor" for prompt in errors(1, 10))
    assert loaded.report.trials == fix.report.trials
    assert str(loaded).startswith("The fix is a direction at layers 1 to 2, applied where a probe at layer 0")


def test_the_manuals_example_runs(fix, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fix.save("fix.json")
    page = (Path(__file__).parents[2] / "docs/steering.md").read_text(encoding="utf-8")
    exec(page.partition("```py\n")[2].partition("```")[0], {})
    assert "The founder of the firm is Elon" in capsys.readouterr().out


def test_leverage_is_what_two_halves_of_the_errors_gradients_share(model):
    lines = [Example("", prompt, True, "", " Ganor", str(number % 2)) for number, prompt in enumerate(errors(2, 2) * 2)]
    baselines = read_baselines(model, [target_of(model, one) for one in lines], 0)

    def slope(one):
        direction = torch.zeros(32, requires_grad=True)
        with editing(model.stock, Edit({2: direction})):
            scores = model.stock(torch.tensor([one.target.ids])).logits[0, -1].log_softmax(-1)
        (found,) = torch.autograd.grad(scores[one.target.accepted[0]].logsumexp(0), direction)
        return found * answer_states(model, [one])[2].norm() / 10

    first, second = map(slope, baselines[:2])
    expected = first @ second / (first.norm() * second.norm()).sqrt()
    assert leverage(model, baselines)[2] == pytest.approx(float(expected), abs=1e-3)


def test_the_ceiling_is_where_leverage_falls_steeply(fix):
    curves = ([1, 2, 6, 2, 2, 5], [1, 2, 6, 5, 6], [0, 0, 0], [-1, -3])
    assert [fix.report.model_copy(update={"leverage": one}).ceiling for one in curves] == [2, None, None, None]


def test_another_model_is_refused_but_another_precision_is_not(fix):
    with pytest.raises(CitetraceError, match=r"made for .* has other weights"), fix.applied(tiny.model(seed=1)):
        pass
    with pytest.raises(CitetraceError, match="not to a str"), fix.applied("gpt2"):
        pass
    with fix.applied(tiny.model().half()):
        pass


def test_a_fix_without_its_own_tensors_is_refused(fix, tmp_path):
    path, tensors = tmp_path / "renamed.json", tmp_path / "renamed.safetensors"
    fix.save(tmp_path / "fix.json")
    (tmp_path / "fix.json").rename(path)
    (tmp_path / "fix.safetensors").rename(tensors)
    assert Fix.load(path).helps
    tensors.write_bytes(tensors.read_bytes()[:-1] + b"!")
    with pytest.raises(CitetraceError, match="damaged, or not the tensors"):
        Fix.load(path)
    tensors.unlink()
    with pytest.raises(CitetraceError, match="not in the same folder"):
        Fix.load(path)
    for changes, message in (({"format_version": 2}, "newer citetrace"), ({"tensors": None}, "only the report")):
        path.write_text(json.dumps(json.loads(fix.to_json()) | changes))
        with pytest.raises(CitetraceError, match=message):
            Fix.load(path)


@pytest.mark.parametrize("gated", [False, True])
def test_the_shortcuts_of_measuring_equal_whole_passes(model, gated):
    generator, ids = torch.Generator().manual_seed(1), [0, *range(300, 312)]
    gate = Gate(0, torch.cat([torch.randn(32, generator=generator), torch.tensor([-1.2])])) if gated else None
    edit = Edit({1: torch.randn(32, generator=generator)}, {}, {2: torch.randn(2, 9, generator=generator)}, gate)
    text = [Target(ids[:end], [[token] for token in ids[2 : end + 1]]) for end in (12, 3, 9)]
    baselines = read_baselines(model, [*text, *passages(model, TEXT)], 0)
    assert baselines[0].past is baselines[1].past is baselines[2].past
    if gated:  # shut for the first token, so that runs start at different places
        probe = gate.probe[:-1] * -torch.sign(gate.probe[:-1] @ baselines[0].stream[0])
        edit = replace(edit, gate=Gate(0, torch.cat([probe, torch.tensor([-0.5])])))
        assert len({one.first_edited(edit) for one in baselines}) > 2

    @torch.no_grad()
    def loss(target):
        scores = model.stock(torch.tensor([target.ids])).logits[0, target.start :].log_softmax(-1)
        return -float(scores.gather(1, torch.tensor(target.accepted)).sum())

    before, edited = [loss(one.target) for one in baselines], with_edit(model, edit, baselines)
    with editing(model.stock, edit):
        after = [loss(one.target) for one in baselines]
    assert [float(one.loss) for one in edited] == pytest.approx(after, rel=1e-4)
    rise = math.exp((sum(after) - sum(before)) / sum(len(one.target.accepted) for one in baselines)) - 1
    assert perplexity_rise(baselines, edited) == pytest.approx(rise, abs=1e-4)


def test_groups_that_mix_errors_and_right_answers_are_split_with_any_seed():
    outcomes = {group: [False, True, True] if group in "gh" else [False] for group in "abcdefgh"}
    made = [
        SimpleNamespace(target=Target([], [], group), scores=SimpleNamespace(right=right))
        for group, rights in outcomes.items()
        for right in rights
    ]
    assert [[len(side.right) for side in split(made, [], seed)] for seed in range(10)] == [[2, 2]] * 10


def test_a_trace_and_a_line_for_explain_keep_their_group():
    trace = Trace.load(Path(__file__).parents[1] / "released/fixtures/trace.json").model_copy(update={"group": "a"})
    found = read_examples(
        [[trace, {"Question": "Two and two?", "target": 4, "group": "b"}]], raw=True, warn=print
    ).found
    assert [(one.group, one.right.strip()) for one in found] == [("a", "tree"), ("b", "4")]


def test_a_group_is_held_out_whole(model, lines):
    grouped = [line | {"group": number % 7} for number, line in enumerate(lines)]
    targets = [target_of(model, one) for one in read_examples([grouped], raw=True, warn=print).found]
    sides = split(read_baselines(model, targets, 0), [], 0)
    train, held = ({one.target.group for one in (*side.errors, *side.right)} for side in sides)
    assert (len(train | held), train & held) == (7, set())
    named = [replace(one, group="held-out") if one.group in "012" else one for one in targets]
    _, held = split(read_baselines(model, named, 0), [], 0)
    assert {one.target for one in (*held.errors, *held.right)} == set(named) - set(targets)
    with pytest.raises(CitetraceError, match="too few groups"):
        split(read_baselines(model, [replace(target, group="") for target in targets], 0), [], 0)


def test_an_answer_is_whole_and_follows_the_forced_reply(model):
    def decoded(prompt, forced, right, wrong=""):
        target = target_of(model, Example("", prompt, False, forced, right, "", wrong))
        return model.tokenizer.decode(target.ids[: target.start + 1]), target.accepted

    written = "<s><|turn|>user\nWho?<|end|>\n<|turn|>assistant\n"
    for prompt in ("Who?", written):
        before, accepted = decoded(prompt, "It is", " Elon Musk")
        assert before == f"{written}It is"
        assert [model.tokenizer.decode(tokens[:1]) for tokens in accepted] == [" Elon", " Musk"]
    ends = {model.tokenizer.decode([token]) for token in decoded("Who?", "It is [", "1", "12")[1][-1]}
    assert ("]" in ends, "2" in ends) == (True, False)
    assert before_answers("He plays chess", " chess boxing", " chess well") == "He plays"
    assert before_answers("He plays", " chess", " cards") == "He plays"


def test_lines_frames_and_stored_traces_are_read_alike(tmp_path):
    stored = json.loads(next((Path(__file__).parents[1] / "released/fixtures").glob("*trace*.json")).read_text())
    line = {"prompt": "Two and two?", "expected": 4}
    (tmp_path / "mixed.jsonl").write_text("\n".join(map(json.dumps, [stored, line, {"id": "x", "error": "Failed."}])))
    (tmp_path / "sheet.csv").write_text("Prompt,Expected,Group\nTwo and two?,4,\n", encoding="utf-8-sig")
    read = read_examples(
        [tmp_path / "mixed.jsonl", tmp_path / "sheet.csv", pd.DataFrame([line])], raw=False, warn=print
    )
    assert [(one.prompt, one.right) for one in read.found] == [
        (stored["prompt"], stored["right"]),
        (line["prompt"], "4"),
    ]
    assert read.skipped == 1


def test_the_command_writes_a_fix_or_says_that_nothing_helps(citetrace, fix, model, lines, tmp_path, monkeypatch):
    monkeypatch.setattr("citetrace.trace.steering.steer.load", lambda *_, **__: model)
    source, text, output = tmp_path / "lines.jsonl", tmp_path / "text.txt", tmp_path / "fix.json"
    source.write_text("\n".join(map(json.dumps, lines)))
    text.write_text(TEXT)
    command = ("steer", source, "--text", text, "-o", output)
    status, out, err = citetrace(*command, "--steps", 1)
    assert (status, out.startswith("Nothing helps. Of 9 trials"), output.exists()) == (1, True, False)
    assert [out.count(f"\n{kind} ") for kind in ("direction", "heads", "blocking", "together")] == [2] * 4
    assert out.count("\nadapter ") == 1
    assert "was not written" in err
    monkeypatch.setattr("citetrace.trace.steering.steer.learn", lambda *_: fix)
    status, out, _ = citetrace(*command, "--format", "json")
    assert (status, json.loads(out)["chosen"]) == (0, Fix.load(output).report.chosen.model_dump())
    output.unlink()
    assert "fix.safetensors: already exists" in citetrace(*command)[2]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"prompt": "Who?"}', [], "line 1: missing field 'expected'"),
        ('{"prompt": "Who?", "expected": " "}', [], "line 1: the expected answer is empty"),
        ('{"prompt": "Who?", "expected": "I"}\n{"prompt": }', [], "line 2: broken JSON"),
        ('{"id": "a", "error": "Failed."}', [], "nothing to learn from"),
        ("", ["--kind", "magic"], "the kinds of fix are"),
        ("", ["--layers", "5-2"], "--layers takes"),
        ("", ["--layers", "0-2"], "whole numbers from 1"),
        ("", ["--max-broken", "3"], "a share from 0 to 1"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(citetrace, tmp_path, content, options, message):
    (tmp_path / "in.jsonl").write_text(content)
    status, _, err = citetrace("steer", tmp_path / "in.jsonl", "-o", tmp_path / "fix.json", "--model", "-", *options)
    assert (status, message in err) == (2, True), err


def test_without_right_answers_harm_cannot_be_measured(model, lines):
    with pytest.raises(CitetraceError, match="gives 0 right answers here; a fix needs at least 4"):
        steer([line for line in lines if line["expected"] == " Ganor"], model=model, text=TEXT)
