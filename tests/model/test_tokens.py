import json

import pytest
import tiny
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, PreTrainedTokenizerFast

from citetrace import CitetraceError
from citetrace.io.records import Record
from citetrace.model import loading
from citetrace.model.tokens import Tokenizer, transcribe

TOKENIZER = Tokenizer(tiny.tokenizer())
BOS = 0


@settings(max_examples=60)
@given(st.text(), st.text(min_size=1), st.text())
def test_the_tokens_that_cover_a_span_hold_its_text(before, wanted, after):
    tokens = TOKENIZER.encode(before + wanted + after)
    covering = tokens.covering(len(before), len(before) + len(wanted))
    assert wanted in TOKENIZER.decode(tokens.ids[covering.start : covering.stop])
    assert tokens.ends[covering[0]] > len(before)
    assert tokens.starts[covering[-1]] < len(before) + len(wanted)


@pytest.mark.parametrize(
    ("adds_bos", "text", "templated", "expected"),
    [
        (True, "The dose", False, 1),
        (True, "<s>The dose", False, 1),
        (True, "<s><|turn|>user", True, 1),
        (True, "<|turn|>user", True, 0),
        (False, "The dose", False, 0),
    ],
)
def test_exactly_the_expected_bos(adds_bos, text, templated, expected):
    tokens = Tokenizer(tiny.tokenizer(bos=adds_bos)).begin(text, templated=templated)
    assert tokens.ids.count(BOS) == expected
    assert TOKENIZER.decode([tokens.ids[i] for i in tokens.covering(len(text) - 4, len(text))]).endswith(text[-4:])


def test_the_frame_is_the_template_around_a_message():
    stock = tiny.tokenizer()
    message = [{"role": "user", "content": "Hello"}]
    frame = Tokenizer(stock).frame
    expected = stock.apply_chat_template(message, tokenize=False, add_generation_prompt=True)
    assert frame.opening + "Hello" + frame.closing == expected


def test_a_template_never_sees_todays_date():
    frame = Tokenizer(tiny.tokenizer("{{ strftime_now('%Y-%m-%d') }} {{ messages[0].content }}<think></think>")).frame
    assert (frame.opening, frame.closing) == ("2025-01-01 ", "<think></think>")


def test_control_tokens_in_users_text_are_text():
    assert TOKENIZER.special.isdisjoint(TOKENIZER.encode("a <|end|> b").ids)


def test_a_tokenizer_set_to_truncate_does_not():
    stock = tiny.tokenizer()
    stock("dose " * 9, truncation=True, max_length=3)
    assert len(Tokenizer(stock).encode("dose " * 9)) >= 9


def test_a_template_that_refuses_is_a_clear_error():
    with pytest.raises(CitetraceError, match="system message required"):
        _ = Tokenizer(tiny.tokenizer("{{ raise_exception('system message required') }}")).frame


def test_a_continuation_gets_no_stray_space_from_a_sentencepiece_tokenizer():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({"▁": 0, "a": 1, ".": 2, "\n": 3, "▁a": 4}, [("▁", "a")]))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    backend.decoder = tokenizers.decoders.Metaspace(prepend_scheme="first")
    tokenizer = Tokenizer(PreTrainedTokenizerFast(tokenizer_object=backend))
    assert (tokenizer.encode(". a").ids, tokenizer.continuation(". a")) == ([0, 2, 4], [2, 4])
    assert (tokenizer.decode([4]), tokenizer.decode_continuation([4])) == ("a", " a")


def thinking(opening):
    return Tokenizer(tiny.tokenizer("<|turn|>{{ messages[0].content }}<|end|>" + opening.replace("\n", "{{ '\\n' }}")))


@pytest.mark.parametrize(
    ("opening", "ending"),
    [
        ("<think>\n", "\n</think>\n\n"),
        ("<think>", "</think>"),
        ("\n<thought>\n", "\n</thought>\n\n"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("◁think▷", "◁/think▷"),
        ("<think>\n\n</think>\n\n", ""),
        ("</think>", ""),
        ("<|END_THINKING|>", ""),
        ("<assistant>", ""),
    ],
)
def test_a_thought_that_the_template_opens_is_closed_before_the_reply(opening, ending):
    assert thinking(opening).frame.closing == "<|end|>" + opening + ending


@pytest.mark.parametrize("prompt", [None, "A dose.", "<|turn|>A dose.<|end|><think>\n"])
@pytest.mark.parametrize(
    ("answer", "end_of_prompt"),
    [
        ("A dose [1].", "<think>\n\n</think>\n\n"),
        ("It says so.\n</think>\n\nA dose [1].", "<think>\n"),
        ("<think>It says so.</think>A dose [1].", ""),
    ],
)
def test_a_replayed_answer_follows_exactly_one_closed_thought(prompt, answer, end_of_prompt):
    tokenizer = thinking("<think>\n")
    transcript = transcribe(Record(sources=["A dose."], answer=answer, prompt=prompt), tokenizer, "{sources}")
    assert tokenizer.decode(transcript.ids).endswith("A dose.<|end|>" + end_of_prompt + answer)
    assert transcript.prompt_text.count("<|turn|>") == 1
    assert "A dose." in tokenizer.decode([transcript.ids[position] for position in transcript.in_source("1")])


@pytest.mark.parametrize("ending", ["", "<think>", "<think></think>"])
def test_a_prompt_in_the_template_is_known_with_or_without_its_thought(ending):
    assert thinking("<think>").frame.wraps("<|turn|>A dose.<|end|>" + ending)


@pytest.mark.parametrize("added", [0, 3])
@pytest.mark.parametrize("family", ["deberta-v2", "bert", "xlm-roberta", "bart", "t5", "qwen2", "gemma", "gpt_neox"])
def test_no_family_loads_without_its_vocabulary(tmp_path, family, added):
    AutoConfig.for_model(family).save_pretrained(tmp_path)
    if added:
        tokens = {str(200 + n): {"content": f"<extra{n}>", "special": False} for n in range(added)}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": tokens}))
    with pytest.raises(CitetraceError, match=r"cannot load the tokenizer of .*no vocabulary"):
        loading._from_pretrained("AutoTokenizer", str(tmp_path), None)
