"""Loading a tokenizer beside a model that is already loaded."""

from unittest.mock import Mock

import pytest
import tiny
from transformers import AutoTokenizer

from citetrace import CitetraceError
from citetrace.model.loading import load


def test_cached_files_are_loaded_without_the_network(monkeypatch):
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", hub := Mock(return_value=tiny.tokenizer()))
    stock = tiny.model()
    stock.name_or_path = "someone/model"
    load(stock)
    assert [call.kwargs["local_files_only"] for call in hub.call_args_list] == [True]


def test_a_tokenizer_whose_files_are_not_cached_yet_is_fetched(tmp_path, monkeypatch):
    from_pretrained, weights_only = AutoTokenizer.from_pretrained, tmp_path / "gpt2"
    tiny.model("gpt2").save_pretrained(weights_only)
    with pytest.raises(CitetraceError, match="cannot load the tokenizer"):
        load(weights_only)

    def hub(name, local_files_only=False, **_):
        return from_pretrained(weights_only) if local_files_only else tiny.tokenizer()

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", hub)
    stock = tiny.model("gpt2")
    stock.name_or_path = "someone/model"
    assert load(stock).tokenizer.size == len(tiny.tokenizer())
