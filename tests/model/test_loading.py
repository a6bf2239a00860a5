"""Loading from the Hub, which is mocked."""

from unittest.mock import Mock

import pytest
import tiny
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, LocalEntryNotFoundError
from transformers import AutoTokenizer

from citetrace import CitetraceError
from citetrace.model.loading import load


def response(status):
    return Mock(status_code=status, headers={})


def not_cached(cause):
    error = LocalEntryNotFoundError("not cached")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (GatedRepoError("gated", response=response(403)), "is gated"),
        (HfHubHTTPError("absent", response=response(404)), "unknown model"),
        (not_cached(HfHubHTTPError("refused", response=response(403))), "unknown model"),
        (not_cached(ConnectionError()), "cannot be reached"),
    ],
)
def test_each_failure_of_the_hub_has_its_own_message(monkeypatch, error, message):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    with pytest.raises(CitetraceError, match=message):
        load("someone/model")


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
