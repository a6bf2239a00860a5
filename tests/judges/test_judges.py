"""The local judges against plain computations, and the reading of verdicts and sheets."""

import csv
from types import SimpleNamespace

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import CitetraceError
from citetrace.check.labelling.sheets import read_sheet, write_sheet
from citetrace.judges.judge import Judge, Pair, Trial
from citetrace.judges.local import chat_judge, nli_judge, p_true
from citetrace.judges.replies import read_verdict
from citetrace.model.loading import load
from citetrace.trace.compare import panel

TOKENIZER = tiny.tokenizer()
PAIRS = [Pair("The drug is cheap.", "It is cheap."), Pair("The drug is cheap.", "It is old."), Pair("A tree", "A car.")]


@pytest.mark.parametrize("with_source", [True, False])
def test_p_true_is_the_share_of_yes_among_yes_and_no(with_source):
    stock, tokenizer = tiny.model(vocab_size=700), tiny.tokenizer()
    tokenizer.add_tokens(["Yes", "No"])
    yes, no = tokenizer.convert_tokens_to_ids(["Yes", "No"])
    pairs = PAIRS if with_source else [Pair("", pair.claim) for pair in PAIRS]
    expected = []
    for pair in pairs:
        message = f"Document:\n{pair.document}\n\n" * with_source
        message += f"Statement: {pair.claim}\n\nIs the statement true? Answer yes or no."
        chat = [{"role": "user", "content": message}]
        ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
        expected.append(stock(ids).logits[0, -1, [yes, no]].softmax(-1)[0].item())
    judge = p_true(load(stock, tokenizer=tokenizer), with_source=with_source)
    assert judge.ask(pairs, Trial()) == pytest.approx(expected, abs=1e-4)


def test_a_chat_model_that_would_not_say_yes_or_no_gives_no_verdict(model_folder):
    assert chat_judge(str(model_folder)).ask(PAIRS, Trial()) == [None] * 3


@torch.no_grad()
def test_nli_equals_the_model_alone_and_reads_a_long_document_to_its_end(nli_folder):
    judge, stock = nli_judge(str(nli_folder)), tiny.nli_model()
    expected = [
        stock(**TOKENIZER(pair.document, pair.claim, return_tensors="pt")).logits.softmax(-1)[0, 1].item()
        for pair in PAIRS
    ]
    assert judge.ask(PAIRS, Trial()) == pytest.approx(expected, abs=1e-5)
    endings = ["Anna walked.", "The river money.", "Elon founded the firm.", "Take 10 mg.", "Paris", "green water"]
    long = judge.ask([Pair("The drug is cheap. " * 60 + ending, "It is.") for ending in endings], Trial())
    assert len({round(score, 5) for score in long}) > 1
    assert judge.ask([Pair("A tree.", "A car. " * 200)], Trial()) == [None]


def test_another_kind_of_model_is_refused_as_nli(model_folder):
    with pytest.raises(CitetraceError, match="is not a text classifier"):
        nli_judge(str(model_folder)).ask(PAIRS, Trial())


def test_a_local_chat_judge_is_sampled_at_its_temperature():
    judge = Judge("chat", None, list, "sampling")
    for temperature, share in [(0, 1), (0.5, 16 / 17), (1, 0.8)]:
        said = [judge.verdict(PAIRS[0], 0.8, Trial(temperature, run)) for run in range(2000)]
        assert sum(said) / 2000 == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        *[(reply, True) for reply in ("Yes", " yes.", "**YES**", "Answer: yes, it does", "<think>No.</think>\nYes")],
        *[(reply, False) for reply in ("No", "No - it says 10 mg.", '"no"', "No.\nIt does not.")],
        *[(reply, True) for reply in ("<answer>Yes</answer>", "Yes. Wait times are given.")],
        *[(reply, None) for reply in ("No, wait. It does say so.", "Yes... Hmm, no.")],
        *[(reply, None) for reply in ("", "No idea", "Not sure", "yes/no", "Yes and no", "Yes, no.", "<think>Yes")],
    ],
)
def test_only_a_plain_yes_or_no_is_a_verdict(reply, verdict):
    assert read_verdict(reply) is verdict


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("<Thinking>", "</Thinking>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("<|channel>thought\n", "<channel|>"),
    ],
)
def test_a_thought_is_no_verdict_or_score_with_either_tag_missing(opening, closing):
    for start in (opening, "", f"No.{closing}"):
        assert read_verdict(f"{start}No. It does say so.{closing}\n\nYes") is True
        assert panel.read_score(f"{start}1. Read the text.{closing}7") == 7
        assert read_verdict(f"{start}No.{closing}") is None
    assert read_verdict(f"{opening}No.") is None
    assert read_verdict(f"Yes.{opening}No.{closing}") is True


def test_a_local_judges_thought_is_no_score_though_its_tag_is_a_control_token(monkeypatch):
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens(["<think>"], special_tokens=True)
    model = load(tiny.model(vocab_size=700), tokenizer=tokenizer)
    reply = SimpleNamespace(tokens=model.tokenizer.encode("<think>1. Read", markup=True).ids, text="1. Read")
    for name, given_back in {"load": model, "identify": "tiny", "full_reply": reply}.items():
        monkeypatch.setattr(panel, name, lambda *_, given_back=given_back, **__: given_back)
    assert list(panel.writing_judge("tiny", panel.RUBRIC).ask(PAIRS[:1], Trial())) == [None]


@settings(max_examples=50)
@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), delimiter=st.sampled_from(",;\t")
)
def test_any_text_survives_a_sheet_and_is_never_a_formula(tmp_path_factory, text, delimiter):
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    write_sheet(path, [("c1", text, text, text, text), ("c2", "=1+1", "", "x" * 70_000, "")])
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, first, second = csv.reader(file)
    assert first[2] in (text, f"'{text}")
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) or len(cell) > 32_000 for cell in first + second)
    assert "".join(second).count("x") == 70_000
    first[1] = " None"
    with path.open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["My labels"], [], header, first, second])
    assert read_sheet(path) == {"c1": "none"}
