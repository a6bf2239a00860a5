"""Both ways of reading against the plain computation."""

import numpy as np
import plain
import pytest
import tiny
import torch
from torch.nn.functional import normalize

from citetrace.check.answers import Answer
from citetrace.check.scorers.loading import internal_scorer
from citetrace.check.scorers.replay import Extras, ReplayScorer
from citetrace.check.scorers.settings import Replay, Reread
from citetrace.io.batching import overlapping_starts
from citetrace.io.records import Record
from citetrace.model.loading import load

TOKENIZER = tiny.tokenizer()
OPENING, CLOSING = "<s><|turn|>user\n", "<|end|>\n<|turn|>assistant\n"
DOSE, PRICE = "Adults take 100 mg daily. Children take 10 mg.", "The drug is cheap."
SOURCES = [{"id": "1", "text": DOSE}, {"id": "37", "text": PRICE}]


def ids(text):
    return TOKENIZER(text, add_special_tokens=False).input_ids


def lay_out(*pieces):
    """The tokens of the pieces, and each piece's positions."""
    tokens, positions = [], []
    for piece in pieces:
        positions.append(list(range(len(tokens), len(tokens) + len(ids(piece)))))
        tokens += ids(piece)
    return tokens, positions


def answer(text="The dose is 100 mg [1]. It is cheap [37][1].", sources=SOURCES, **fields):
    return Answer.of(Record(question="How much?", sources=sources, answer=text, **fields))


def reader(stock, settings, tokenizer=TOKENIZER, **options):
    return internal_scorer(load(stock, tokenizer=tokenizer, **options), settings)


def assert_same(arrays, expected):
    assert expected
    for name, values in expected.items():
        np.testing.assert_allclose(arrays[name], values, atol=1e-4, rtol=1e-4 * (name == "perplexity"), err_msg=name)


@pytest.mark.parametrize("attention_mb", [256, 0.001], ids=["rows kept", "rows computed again"])
def test_replay_equals_the_plain_computation(stock, attention_mb):
    # The prompt ends with the sources, so that even a sliding window shows the id some of them.
    prompt = [OPENING, DOSE, "\n", PRICE, CLOSING]
    written = ["It is", " [", "37", "].\n", "Take 10 mg", " [Source:", " 1", "]"]
    tokens, (_, dose, _, price, _, first, _, first_id, _, second, _, second_id, _) = lay_out(*prompt, *written)
    assert len(first_id) == 2
    record = answer("".join(written), prompt="".join(prompt))
    (readings,) = reader(stock, Replay(), attention_mb=attention_mb).read([record])

    run = plain.forward(stock, tokens)
    for reading, claim, at_id, source in zip(
        readings, [first, second], [first_id, second_id], [price, dose], strict=True
    ):
        expected = plain.signals(run, tokens, id_token=at_id[-1], context=dose + price, source=source, claim=claim)
        expected |= plain.baselines(stock, run, tokens, id_tokens=at_id, prompt_length=first[0])
        knocked_out = plain.knocked_out(stock, tokens, hidden=source, start=claim[0] - 1)
        assert_same(reading.arrays, expected | {"without_source": plain.scores(knocked_out, tokens, claim)})


@pytest.mark.parametrize("attention_mb", [256, 0.001])
def test_factum_alone_equals_its_part_of_the_whole(attention_mb):
    model = load(tiny.model(), tokenizer=TOKENIZER, attention_mb=attention_mb)
    (alone,), (whole,) = (ReplayScorer(model, Replay(), Extras(on, on, on)).read([answer()]) for on in (False, True))
    for four, all_signals in zip(alone, whole, strict=True):
        assert set(four.arrays) == {"cas", "bas", "pfs", "pas"}
        assert_same(all_signals.arrays, four.arrays)


def test_reread_equals_the_plain_computation(stock):
    ((reading,),) = reader(stock, Reread(prompt="{source}")).read([answer("Take it [1].")])
    first, second = "Adults take 100 mg daily.", " Children take 10 mg."
    tokens, (_, one, two, _, claim, marker) = lay_out(OPENING, first, second, CLOSING, "Take it", ". [1")
    run = plain.forward(stock, tokens)
    expected = plain.signals(run, tokens, id_token=marker[-1], context=one + two, source=one + two, claim=claim)
    expected["sentence_attention"] = [run.attention[:, :, claim][..., part].sum(-1).mean() for part in (one, two)]
    bare, (_, _, bare_claim) = lay_out(OPENING, CLOSING, "Take it")
    expected["without_source"] = plain.scores(plain.forward(stock, bare), bare, bare_claim)
    with torch.no_grad():
        passes = [stock(torch.tensor([one]), output_hidden_states=True) for one in (tokens, bare)]
    states = [
        normalize(one.hidden_states[2][0, at]).mean(0) for one, at in zip(passes, (claim, bare_claim), strict=True)
    ]
    expected |= {"state": states[0], "state_shift": states[0] - states[1]}
    assert_same(reading.arrays, expected)


def test_stopping_early_equals_the_first_layers_of_a_whole_reading(stock):
    (shallow, *_), (whole, *_) = (reader(stock, Reread(shallow=on)).read([answer()])[0] for on in (True, False))
    assert "with_source" not in shallow.arrays
    assert_same(shallow.arrays, {name: whole.arrays[name] for name in ("state", "novel_state")})
    assert_same(shallow.arrays, {name: whole.arrays[name][:2] for name in ("source_attention", "id_attention")})


def test_a_chosen_passage_is_read_as_if_it_were_the_whole_source():
    way, claim = reader(tiny.model(), Reread(passage_characters=60)), "Adults take 100 mg [1]."
    (cut,), (short,) = way.read([answer(claim, [f"{PRICE} " * 9 + DOSE]), answer(claim, ["Adults take 100 mg daily."])])
    assert_same(cut.arrays, short.arrays)


@pytest.mark.parametrize("settings", [Reread(), Reread(shallow=True), Replay()], ids=["reread", "shallow", "replay"])
def test_a_batch_equals_its_records_alone(stock, settings):
    answers = [
        answer(),
        answer("No citation here."),
        answer("It is cheap [1]. It is sold in every town [9].", sources=[PRICE * 9]),
        answer("The dose is 100 mg [1].", sources=[{"id": 1, "title": "Doses", "text": DOSE}]),
    ]
    way = reader(stock, settings)
    for one, together in zip(answers, way.read(answers), strict=True):
        (alone,) = way.read([one])
        assert [reading.reason for reading in together] == [reading.reason for reading in alone]
        for ours, theirs in zip(together, alone, strict=True):
            if not ours.reason:
                assert_same(ours.arrays, theirs.arrays)


def test_reread_does_not_depend_on_the_style_of_citing():
    texts = ["It is cheap [37].", "It is cheap. [37]", "It is cheap [Source: 37].", "It is cheap[37, 1]"]
    way = reader(tiny.model(), Reread())
    first, *others = (way.read([answer(text)])[0][0] for text in texts)
    for other in others:
        assert_same(other.arrays, first.arrays)


@pytest.mark.parametrize("length", [0, 1, 50, 51, 90, 91, 1000])
def test_parts_overlap_and_cover_a_source(length):
    starts = overlapping_starts(length, 50)
    assert starts[0] == 0
    assert starts[-1] == max(0, length - 50)
    assert all(0 < step <= 40 for step in np.diff(starts))


def test_a_source_past_the_window_is_read_in_parts_and_the_best_one_speaks():
    stock, text = tiny.model("gpt2", max_position_embeddings=128), f"{DOSE} {PRICE} " * 9 + "Anna walked."
    ((reading,),) = reader(stock, Reread(prompt="{source}", part_tokens=30)).read([answer("Take it [1].", [text])])
    source, claim = ids(text), ids("Take it")
    assert len(source) > 128
    by_part = []
    for start in overlapping_starts(len(source), 30):
        tokens = ids(OPENING) + source[start : start + 30] + ids(CLOSING) + claim
        by_part.append(plain.scores(plain.forward(stock, tokens), tokens, range(len(tokens) - len(claim), len(tokens))))
    assert_same(reading.arrays, {"with_source": max(by_part, key=sum)})


def test_what_does_not_fit_the_window_is_not_cut_but_reported():
    stock = tiny.model(max_position_embeddings=128)
    long_claim = answer("The dose is cheap and " * 30 + "old [1]. It is cheap [37].")
    assert [r.reason for r in reader(stock, Reread()).read([long_claim])[0]] == ["too_long", None]
    assert [r.reason for r in reader(stock, Replay()).read([long_claim])[0]] == ["too_long", "too_long"]


def test_replay_wraps_a_bare_prompt_in_the_chat_template_once():
    way, message = reader(tiny.model(), Replay()), f"Read this.\n{DOSE}\n{PRICE}\nHow much?"
    bare, wrapped = way.read([answer(prompt=message), answer(prompt=OPENING + message + CLOSING)])
    assert_same(bare[0].arrays, wrapped[0].arrays)


def test_replay_says_what_is_wrong_with_a_prompt():
    lacking, *not_text = reader(tiny.model(), Replay()).read(
        [answer(prompt=DOSE), answer(prompt=[DOSE]), answer(prompt="\ud800")]
    )
    assert [reading.reason for reading in lacking] == [None, "source_not_in_prompt", None]
    assert {reading.reason for readings in not_text for reading in readings} == {"prompt_not_text"}


@pytest.mark.parametrize("settings", [Reread(), Replay()], ids=["reread", "replay"])
def test_a_model_without_template_or_bos_is_read(settings):
    (readings,) = reader(tiny.model("gpt2"), settings, tiny.tokenizer(None, bos=False)).read([answer()])
    assert [reading.arrays["cas"].shape for reading in readings] == [(3, 4)] * 3


def test_overflow_is_reported_and_never_scored():
    way = reader(stock := tiny.model(), Reread())
    stock.model.layers[1].mlp.up_proj.weight.data[0, 0] = float("nan")
    assert {reading.reason for reading in way.read([answer()])[0]} == {"not_finite"}
