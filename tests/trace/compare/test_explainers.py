"""The rivals and the faithfulness score, on a tiny model that was built to decide by one word."""

import json

import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import save_file

from citetrace import CitetraceError, Tracer
from citetrace.model.loading import load
from citetrace.trace.case import prepare
from citetrace.trace.compare.explainers import ADVANCED, EXPLAINERS, Ranking
from citetrace.trace.compare.explainers.autoencoder import Autoencoder, autoencoder_for, train
from citetrace.trace.compare.explainers.bench import Bench
from citetrace.trace.compare.explainers.faithfulness import UNSEEN_DRAWS
from citetrace.trace.compare.explainers.readouts import _lens_leads
from citetrace.trace.compare.suites.planted import plant_fault
from citetrace.trace.concepts import pick
from citetrace.trace.interventions import Interventions
from citetrace.trace.request import make_request

PROMPT = "The house by the river has a garden and a trunk with a book on the table in the"
WORD, LAYER = "trunk", 2


def bench_on(model, folder, expected=None):
    case = prepare(model, make_request(PROMPT, expected, raw=True))
    return Bench(model, case, autoencoder_for(model, [(PROMPT, True)], None, folder), seed=0, resamples=4)


@pytest.fixture(scope="module")
def decided():
    stock = tiny.model(**tiny.PLANTABLE)
    stock.get_input_embeddings().weight.data *= 20  # so that a state is mostly its own word, as in a trained model
    plain = load(stock, tokenizer=tiny.tokenizer())
    return load(plant_fault(plain, PROMPT, word=WORD, layer=LAYER, wrong=" car"), tokenizer=tiny.tokenizer())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A cache that the tests share, so that the autoencoder is trained once."""
    return tmp_path_factory.mktemp("autoencoder")


@pytest.fixture
def bench(decided, folder):
    return bench_on(decided, folder)


@pytest.fixture
def random_bench(stock, tmp_path):
    return bench_on(load(stock, tokenizer=tiny.tokenizer()), tmp_path)


@pytest.mark.parametrize("method", [name for name in EXPLAINERS if name not in ("attention", "random")])
def test_each_method_finds_the_deciding_word(bench, method):
    found = bench.explain_and_score(method)
    assert (bench.case.answers.wrong.text[:4], found.words[0], len(found.words), found.agreement) == (
        " car",
        WORD,
        3,
        True,
    )


def test_dst_cites_the_trigger_and_the_onset_that_explain_finds(bench, decided):
    trace = Tracer(decided.stock, tokenizer=tiny.tokenizer(), resamples=4).explain(PROMPT, raw=True)
    found, effects = bench.explain("dst"), {word.text: -word.effect for word in trace.importance.words}
    assert found.layer == trace.onset == LAYER
    assert found.scores == pytest.approx(effects, abs=1e-4)
    assert found.words == sorted(effects, key=lambda word: (word not in trace.trigger, -effects[word]))[:3]


def test_f_falls_when_the_evidence_or_the_logic_is_spoiled(bench):
    words = bench.concepts(bench.explain("dst"))
    sound = bench.score(words)
    uncited = next(word for word in bench.case.concepts if word not in words)
    other_words = bench.score([uncited if word.text == WORD else word for word in words])
    other_answer = bench.score(words, for_rival=True)
    assert (sound.agreement, other_words.agreement, other_answer.agreement) == (True, False, False)
    assert other_words.evidence < sound.evidence == other_answer.evidence
    assert other_answer.faithfulness == pytest.approx(sound.faithfulness - 0.5)


def test_words_that_suffice_only_because_anything_does_do_not_agree(bench):
    """Without the deciding word the rival may win, but not because of any words."""
    idle = pick(bench.case.concepts, ["house", "river", "garden"])
    assert not bench.score(idle, for_rival=True).agreement


def test_no_method_sees_the_resamples_that_score_it(bench, monkeypatch):
    seen, without = set(), Interventions.without
    monkeypatch.setattr(
        Interventions, "without", lambda runner, removed, draw: seen.add(draw) or without(runner, removed, draw)
    )
    for method in EXPLAINERS:
        bench.explain(method)
    assert seen
    assert seen.isdisjoint(UNSEEN_DRAWS)
    seen.clear()
    bench.explain_and_score("dst")
    assert seen == set(UNSEEN_DRAWS)


def test_best_of_n_takes_the_best_and_pays_for_all(bench, monkeypatch):
    for method in set(ADVANCED) - {"subsequence"}:
        monkeypatch.setattr(
            "citetrace.trace.compare.explainers." + EXPLAINERS[method].function.replace(":", "."), idle_words
        )
    best = bench.explain("best-of-n")
    assert best.chosen == "subsequence"
    assert best.seconds > sum(bench.explain(method).seconds for method in ADVANCED)


def idle_words(runner, coder=None):
    return Ranking({word: float(word.text != WORD) for word in runner.case.concepts})


def test_a_right_answer_is_explained_by_what_brought_it(decided, tmp_path):
    assert bench_on(decided, tmp_path, " car").explain("leave-one-out").words[0] == WORD


def test_the_seeded_methods_repeat_and_leave_the_global_generators_alone(decided, tmp_path):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    for method in ("lime", "gradient-shap", "reagent", "random"):
        assert len({json.dumps(bench_on(decided, tmp_path).explain(method).scores) for _ in range(2)}) == 1
    assert torch.get_rng_state().equal(before[0])
    assert (np.random.get_state()[1] == before[1]).all()


def test_attention_saliency_and_the_lens_match_the_stock_model(stock, random_bench):
    case = random_bench.case
    embeddings = []
    stock.get_input_embeddings().register_forward_hook(lambda _, __, output: embeddings.append(output))
    output = stock(torch.tensor([case.ids]), output_attentions=True)
    margin = case.answers.margin(output.logits[0, -1])
    saliency = (torch.autograd.grad(margin, embeddings[0])[0] * embeddings[0])[0].norm(dim=-1)
    rows = torch.stack(output.attentions)[:, 0, :, -1].mean((0, 1))
    for method, by_token in {"attention": rows, "gradient-x-input": saliency}.items():
        expected = {word.text: by_token[word.positions].sum().item() for word in case.concepts}
        assert random_bench.explain(method).scores == pytest.approx(expected, abs=1e-4, rel=1e-3)
    assert random_bench.explain_and_score("gradient-x-input").evidence == pytest.approx(1)
    runner = random_bench._new_runner()
    assert _lens_leads(runner, [case.last])[-1, 0] == pytest.approx(-margin.item(), abs=1e-4)


def test_an_autoencoder_learns_sparse_data():
    rng = torch.Generator().manual_seed(0)
    atoms = torch.randn(100, 64, generator=rng)
    states = 5 + atoms[torch.randint(100, (20_500, 2), generator=rng)].sum(1) * 30
    coder, unseen = train(states[:20_000], layer=0), states[20_000:]
    assert coder.residual(unseen).square().sum() < 0.15 * (unseen - unseen.mean(0)).square().sum()
    assert coder.encode(unseen)[0].shape == (500, 16)


def test_an_autoencoder_is_cached_and_loads_from_either_layout(decided, tmp_path):
    trained = autoencoder_for(decided, [(PROMPT, True)], None, tmp_path)()
    (stored,) = tmp_path.glob("*.safetensors")
    (folder := tmp_path / f"layers.{trained.layer}").mkdir()
    names = {"encoder.weight": "encoder", "encoder.bias": "thresholds", "W_dec": "decoder", "b_dec": "centre"}
    save_file({name: getattr(trained, field) for name, field in names.items()}, folder / "sae.safetensors")
    (folder / "cfg.json").write_text('{"k": 16}')
    states = torch.randn(5, decided.hidden_size)
    for path in (stored, folder / "sae.safetensors"):
        loaded = Autoencoder.load(path, decided)
        assert (loaded.layer, loaded.residual(states).tolist()) == (trained.layer, trained.residual(states).tolist())
    with pytest.raises(CitetraceError, match="does not fit"):
        Autoencoder.load(stored, load(tiny.model(), tokenizer=tiny.tokenizer()))
    with pytest.raises(CitetraceError, match="not an autoencoder"):
        Autoencoder.load(folder / "cfg.json", decided)
