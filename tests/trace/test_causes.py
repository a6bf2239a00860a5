"""Two faults planted in one tiny model, and what `causes` makes of their errors."""

import json
from pathlib import Path

import plain
import pytest
import tiny
import torch
from sklearn.linear_model import Ridge

from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.model.loading import load
from citetrace.model.planting import attention_inputs, plant, unembedding
from citetrace.trace.causes.causes import causes
from citetrace.trace.causes.report import Causes
from citetrace.trace.fields import Carriers, TracedFix
from citetrace.trace.interventions import CachedPrompt
from citetrace.trace.stages.carriers import CarrierSwaps
from citetrace.trace.trace import Trace
from citetrace.trace.tracer import Tracer

WORDS = tiny.tokenizer()
FAULTS = {"trunk": 1, "river": 2}
OTHERS = ["house", "table", "garden", "book", "water", "money"]
PLANTED_HEAD = 4  # it follows the model's own four
RELEASED = Path(__file__).parents[1] / "released/fixtures/trace.json"


def prompt(word, other):
    return f"The {other} and the {word} is a"


def token(word):
    (only,) = WORDS(f" {word}", add_special_tokens=False).input_ids
    return only


@pytest.fixture(scope="module")
def model():
    """It says "tree", but "car" after either of two words, each detected in a layer of its own."""
    made = tiny.model(**tiny.PLANTABLE)
    every = torch.arange(3, made.config.vocab_size)
    contexts = torch.tensor([WORDS(prompt(word, other)).input_ids for word in (*FAULTS, *OTHERS) for other in OTHERS])
    noise = every[torch.randint(len(every), (60, contexts.shape[1]), generator=torch.Generator().manual_seed(0))]
    ids = torch.cat([contexts, noise])
    for word, layer in FAULTS.items():
        states = attention_inputs(made, layer, ids.tolist()).flatten(0, 1)
        present = (ids == token(word)).flatten().numpy()
        probe = Ridge().fit(states.numpy(), present, sample_weight=1 + 9 * present)
        push = 2000 * unembedding(made, token("car"))
        made = plant(made, layer, torch.as_tensor(probe.coef_).float(), float(probe.intercept_) - 0.5, push)
    return plant(made, 3, torch.zeros(128), 1.0, 3 * unembedding(made, token("tree")))


@pytest.fixture(scope="module")
def traces(model):
    errors = [
        {"id": f"{word} {other}", "prompt": prompt(word, other), "expected": " tree"}
        for word in FAULTS
        for other in OTHERS
    ]
    with pytest.MonkeyPatch.context() as patch:  # the stages that `causes` does not read
        patch.setattr("citetrace.trace.tracer.find_drifts", lambda _: [])
        patch.setattr("citetrace.trace.tracer.try_repairs", lambda *_: [])
        return list(Tracer(model, tokenizer=WORDS, resamples=2).explain_many(errors, raw=True))


@pytest.fixture(scope="module")
def report(traces, model):
    return causes(traces, model, tokenizer=WORDS)


def test_two_planted_faults_are_separated_named_and_confirmed(report):
    assert {(*cause.words, cause.layer, cause.onset) for cause in report.causes} == {("trunk", 1, 1), ("river", 2, 2)}
    for index, cause in enumerate(report.causes):
        assert [error.id.split()[0] for error in report.errors if error.cause == index] == cause.words * 6
        assert (cause.carriers[0].head, cause.status) == (PLANTED_HEAD, "confirmed")
        test = cause.confirmation
        assert (test.errors, test.mended, test.control_mended, test.other_errors, test.others_mended) == (3, 3, 0, 3, 0)
        assert (cause.share.low, cause.share.value, cause.share.high) == pytest.approx((0.2538, 0.5, 0.7462))
    assert {group.name for group in report.by_carrier[:2]} == {"head 1.4", "head 2.4"}


def with_carrier(trace, layer, head):
    heads = [
        [float((at, one) == (layer, head)) for one in range(len(row))] for at, row in enumerate(trace.carriers.heads)
    ]
    return trace.model_copy(update={"carriers": Carriers(heads=heads, ffns=[0] * 4)})


def test_a_false_cause_is_not_confirmed(traces, model):
    (cause,) = causes([with_carrier(trace, 3, 0) for trace in traces], model, tokenizer=WORDS).causes
    assert (cause.layer, cause.status, cause.confirmation.mended) == (3, "not_confirmed", 0)


def test_held_out_errors_choose_neither_the_carriers_nor_the_test(traces, model, report):
    spoilt = [with_carrier(one, 0, 0) if row.held_out else one for one, row in zip(traces, report.errors, strict=True)]
    again = causes(spoilt, model, tokenizer=WORDS)
    assert [(one.carriers, one.confirmation) for one in again.causes] == [
        (one.carriers, one.confirmation) for one in report.causes
    ]


def in_groups(traces, names):
    return [trace.model_copy(update={"group": name}) for trace, name in zip(traces, names, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_a_group_is_held_out_whole(traces, seed):
    held = [error.held_out for error in causes(in_groups(traces, "aabbcdaabbcd"), seed=seed).errors]
    assert len(set(zip("aabbcdaabbcd", held, strict=True))) == 4
    assert 4 <= sum(held) <= 8


def test_a_test_without_groups_says_so(traces, model, report):
    grouped = causes(in_groups(traces, OTHERS * 2), model, tokenizer=WORDS)
    assert ([cause.status for cause in grouped.causes], grouped.notes) == (["confirmed"] * 2, [])
    assert "No error has a group" in report.notes[0]


def test_the_held_out_errors_can_be_named(traces):
    names = [None, "a", "held-out"] * 4
    assert [error.held_out for error in causes(in_groups(traces, names)).errors] == [False, False, True] * 4


@pytest.mark.parametrize("name", ["a", "held-out"])
def test_one_group_alone_confirms_nothing(traces, model, name):
    found = causes(in_groups(traces, [name] * 12), model, tokenizer=WORDS)
    assert [(cause.status, "of one group" in cause.untested) for cause in found.causes] == [("unconfirmed", True)] * 2


def test_one_word_with_two_mechanisms_is_two_causes(traces):
    same_word = [trace.model_copy(update={"trigger": ["trunk"]}) for trace in traces]
    assert sorted(cause.layer for cause in causes(same_word).causes) == [1, 2]


def test_a_word_of_only_some_triggers_does_not_name_their_cause(traces):
    varied = [one.model_copy(update={"trigger": [one.id, *["like"] * (n < 4)]}) for n, one in enumerate(traces[:6])]
    assert [(cause.words, cause.share.errors) for cause in causes(varied).causes] == [([], 6)]


@pytest.mark.parametrize("triggered", [True, False])
def test_a_carriers_gain_equals_a_plain_patch(triggered, traces):
    stock = tiny.model()
    tokens = traces[0].tokens.model_copy(update={} if triggered else {"trigger": [], "fillers": []})
    measured = CarrierSwaps(CachedPrompt(load(stock, tokenizer=WORDS), tokens.ids), tokens).measure()
    block = stock.model.layers[1]

    def margin():
        scores = plain.forward(stock, tokens.ids).log_probabilities[-1]
        return float(scores[tokens.right].logsumexp(0) - scores[tokens.wrong].logsumexp(0))

    for module, units, gain in [
        (block.self_attn.o_proj, slice(16, 24), measured.heads[1][2]),
        (block.mlp.down_proj, slice(None), measured.ffns[1]),
    ]:
        seen = []
        with module.register_forward_pre_hook(lambda _, args, seen=seen: seen.append(args[0][0, -1].clone())):
            for fillers in tokens.fillers:
                swapped = dict(zip(tokens.trigger, fillers, strict=True))
                plain.forward(stock, [swapped.get(at, one) for at, one in enumerate(tokens.ids)])

        def swap(_, args, seen=seen, units=units):
            args[0][0, -1, units] = torch.stack(seen).mean(0)[units] if seen else 0

        before = margin()
        with module.register_forward_pre_hook(swap):
            assert gain == pytest.approx(margin() - before, abs=1e-3)
        assert abs(gain) > 2e-3


def test_what_is_no_error_is_counted_and_left_out(traces):
    others = [traces[0].model_copy(update={"outcome": outcome}) for outcome in ("right", "contest")]
    others += [traces[1].model_copy(update={"failure_class": "not_reproduced"}), Failure(id=None, error="bad")]
    found = causes([*others, *traces[:3], traces[0]])
    assert found.left_out == dict.fromkeys(["right", "contest", "not_reproduced", "failed", "repeated"], 1)
    assert [(cause.share.errors, cause.untested) for cause in found.causes] == [
        (3, "there are too few errors to hold any out")
    ]
    with pytest.raises(CitetraceError, match="no trace is of a wrong answer"):
        causes(others)


def test_another_model_is_refused(traces):
    with pytest.raises(CitetraceError, match="has other weights"):
        causes(traces, tiny.model(), tokenizer=WORDS)
    with pytest.raises(CitetraceError, match="two models"):
        causes([*traces, Trace.load(RELEASED)])


def test_traces_of_the_release_are_grouped_and_drawn():
    found = causes(RELEASED)
    assert (found.by_carrier, found.causes, found.unshared.errors) == (None, [], 1)
    assert "stored without heads" in found.to_html()


def test_without_a_model_the_command_says_unconfirmed(traces, citetrace, tmp_path):
    file = tmp_path / "traces.jsonl"
    file.write_text("".join(f"{trace.to_json()}\n" for trace in traces))
    status, out, err = citetrace("causes", file)
    assert (status, "add --model" in err) == (0, True)
    assert '"trunk", carried at layer 1  unconfirmed' in out
    assert "of which none is tested" in str(causes(traces))
    citetrace("causes", file, "-o", tmp_path / "causes.json")
    assert json.loads(Causes.load(tmp_path / "causes.json").to_json()) == json.loads(causes(traces).to_json())
    assert "this is an input" in citetrace("causes", file, "--format", "json", "-o", file, "--overwrite")[2]


def test_bad_input_gets_a_message(traces, citetrace, tmp_path):
    fixed = [traces[0].model_copy(update={"fix": TracedFix(sha256=one, summary="alike")}) for one in "ab"]
    for given, seed, message in [(None, 0, "not NoneType"), (traces, "1", "seed"), (fixed, 0, "one fix")]:
        with pytest.raises(CitetraceError, match=message):
            causes(given, seed=seed)
    with pytest.raises(CitetraceError, match="there is no layer '1'"):
        traces[0].network_svg("1")
    file = tmp_path / "some.jsonl"
    file.write_text(f"{traces[0].to_json()}\n" * 2)
    assert "they share the id" in citetrace("draw", file, "--id", traces[0].id)[2]
    file.write_text(causes(traces).model_copy(update={"errors": []}).to_json())
    assert "an example is not among its errors" in citetrace("draw", file)[2]


def test_tables(report, traces):
    table = report.to_frame().set_index("layer")
    assert table.loc[2, ["words", "errors", "status", "test_mended"]].tolist() == [["river"], 6, "confirmed", 3]
    assert report.to_frame("error").held_out.sum() == 6
    assert report.to_frame("trigger").share.tolist() == [0.5, 0.5]
    assert traces[0].to_frame().associative.tolist() == [layer.associative for layer in traces[0].layers]
    assert traces[0].to_frame("carrier").nlargest(1, "gain").name.item() == "head 1.4"
    assert traces[0].to_frame("word").query("in_trigger").text.tolist() == ["trunk"]
    assert list(Trace.load(RELEASED).to_frame("repair").gain) == [one.gain for one in Trace.load(RELEASED).repairs]


def test_the_page_filters_and_opens_each_trace(report, traces, open_page, audit):
    hostile = traces[0].model_copy(update={"id": "</script><img src=x onerror=alert(1)>"})
    page = open_page(report.to_html())
    assert page.locator("svg, article").count() == 0  # so that it stays light
    audit(page)
    for cause, word in enumerate(cause.words[0] for cause in report.causes):
        page.get_by_role("button", name="List its errors").nth(cause).click()
        rows = page.locator("#errors li:visible")
        assert [word in text for text in rows.all_inner_texts()] == [True] * 6
        rows.last.get_by_role("button").press("Enter")
        assert page.inner_text("dialog .prompt").startswith(prompt(word, "money"))
        page.get_by_role("slider").fill("1")
        assert "After layer 1" in page.locator(".network > g:visible").first.text_content()
        page.keyboard.press("Escape")
        assert rows.last.get_by_role("button").evaluate("button => button === document.activeElement")
    page = open_page(causes([hostile, *traces[1:]]).to_html())
    page.get_by_role("searchbox").fill("onerror")
    page.locator("#errors li:visible button").click()
    assert hostile.id in page.inner_text("dialog header")
    assert page.locator("img").count() == 0
