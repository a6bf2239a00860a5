"""The example notebook runs, on a tiny model that is built to copy surnames and has a planted fault."""

import ast
import re
from pathlib import Path

import nbformat
import pandas
import pytest
import tiny
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

NOTEBOOK = nbformat.read(Path(__file__).parents[2] / "examples/from_errors_to_a_fix.ipynb", 4)
SETTING, *CELLS = (cell.source for cell in NOTEBOOK.cells if cell.cell_type == "code")
(NAMES,) = (cell for cell in CELLS if "known = prompts(" in cell)
FAMOUS, PLAIN = re.findall(r'"([A-Z]\w+) ([A-Z]\w+)"', NAMES), re.findall(r'"([A-Z]\w+)"', NAMES)
FAULTY_LAYER, FAULTY_HEAD = 2, 1


def words():
    """Make a tokenizer in which each of the notebook's words is one token."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=True), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    backend.train_from_iterator([*re.findall(r"\w+", NAMES), tiny._CORPUS], trainer)
    backend.add_special_tokens(["<|end|>"])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")


@torch.no_grad()
def save_faulty_model(folder):
    """One head copies a plain surname. The fault is a later head that turns a first name into the famous surname.

    Both attend evenly, and the fault is the stronger for two names in three. Weakened, it still knows the facts.
    """
    tokenizer, size = words(), 32
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": size, "num_hidden_layers": 3}
    model = tiny.model(vocab_size=len(tokenizer), hidden_size=96, initializer_range=0.002, **heads, **ends)
    embedding, unembedding = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    embedding.zero_()[:, -1] = 1
    for projection in (model.model.layers[0].self_attn.o_proj, model.model.layers[0].mlp.down_proj):
        projection.weight.zero_()  # or a probe would scale up its noise in the features of unseen names
    copying = [(name, name, 1) for name in PLAIN]
    recalling = [(first, last, 0.8 if number % 3 else 0.3) for number, (first, last) in enumerate(FAMOUS)]
    feature = iter(range(94))
    for layer, head, pairs in ((1, 0, copying), (FAULTY_LAYER, FAULTY_HEAD, recalling)):
        attention = model.model.layers[layer].self_attn
        for slot, (cue, answer, strength) in enumerate(pairs, start=head * size):
            ([cue], [answer]), read, written = tokenizer([cue, answer]).input_ids, next(feature), next(feature)
            embedding[cue, read] = attention.v_proj.weight[slot, read] = 1
            embedding[cue, -2] = strength * (layer == FAULTY_LAYER)  # its fame, which a probe can read
            attention.o_proj.weight[written, slot], unembedding[answer, written] = strength / 4, 20
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def run(cell, names):
    """Run a cell, and give what a notebook would show of its last expression."""
    statements = ast.parse(cell).body
    last = statements.pop().value if isinstance(statements[-1], ast.Expr) else ast.parse("None", mode="eval").body
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    value = eval(compile(ast.Expression(last), "cell", "eval"), names)
    return value._repr_png_()[0] if hasattr(value, "_repr_png_") else value is not None and value._repr_html_()


def test_the_notebook_is_stored_without_outputs():
    nbformat.validate(NOTEBOOK)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in NOTEBOOK.cells)
    assert re.fullmatch(r'MODEL = "[^"]+"', SETTING)


@pytest.mark.slow
def test_the_notebook_finds_the_planted_fault_and_mends_new_prompts(citetrace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"MODEL": str(save_faulty_model(tmp_path / "faulty"))}
    with pandas.option_context("display.max_colwidth", 50):  # the notebook changes it
        shown = [output for cell in CELLS if (output := run(cell, names))]
    assert [sum(str(output).startswith(start) for output in shown) for start in ("<iframe", r"b'\x89PNG")] == [2, 1]
    for trace in names["traces"]:
        heads = torch.tensor(trace.carriers.heads)
        assert divmod(int(heads.argmax()), heads.shape[1]) == (FAULTY_LAYER, FAULTY_HEAD)
    mended, *broken = names["tested"]["count"]
    assert (mended >= 26, broken, names["tested"]["of"].tolist()) == (True, [0, 0], [32, 16, 12])
    assert names["answered"](names["new"]).equals(names["before"])

    Path("causes.json").write_text(names["causes"].to_json(), encoding="utf-8")
    assert "carried at layer 2" in citetrace("draw", "causes.json")[1]
    assert "cannot be drawn as pdf" in citetrace("draw", "causes.json", "-o", "causes.pdf")[2]
