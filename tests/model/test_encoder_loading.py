"""Converted weights are kept by revision, and the device's defaults."""

import numpy as np
import pytest
import tiny
import torch

from citetrace import CitetraceError
from citetrace.model import devices, encoder_loading, loading
from citetrace.model.encoders import CrossEncoder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub with one tiny model; gives the revisions that were loaded from it."""
    folder, loaded = str(tiny.save_entailment_model(tmp_path / "model")), []

    def load(name, revision, **options):
        loaded.append(revision[0])
        return loading.load_stock_encoder(folder, None, **options)

    monkeypatch.setattr(encoder_loading, "load_stock_encoder", load)
    return loaded


def read(revision="a"):
    encoder = CrossEncoder("owner/model", revision * 40, device="cpu", precision="float32")
    return vars(encoder.encode([("A house.", "The water is old.")])[0])


def test_a_revision_is_converted_once_for_all_who_may_read_the_folder(hub, tmp_path):
    np.testing.assert_equal(read(), read())
    read("b")
    assert hub == ["a", "b"]
    folder = tmp_path / "cache" / "models"
    assert {file.stat().st_mode & 0o444 for file in folder.iterdir()} == {folder.stat().st_mode & 0o444}


def test_loading_shows_no_progress_bar(model_folder, capsys):
    loading._from_pretrained("AutoModelForCausalLM", str(model_folder), None, download=True)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("kept", [0, 100, -100])
def test_a_damaged_file_is_made_again(hub, tmp_path, kept):
    first = read()
    (file,) = (tmp_path / "cache" / "models").iterdir()
    file.write_bytes(file.read_bytes()[:kept])
    np.testing.assert_equal([read(), read()], [first, first])
    assert hub == ["a", "a"]


def test_a_cache_that_cannot_be_written_costs_only_time(hub, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    np.testing.assert_equal(read(), read())
    assert hub == ["a", "a"]


@pytest.mark.parametrize(
    ("cpu", "bfloat16", "int8", "expected"),
    [
        (True, True, True, "bfloat16"),
        (True, False, True, "int8"),
        (True, False, False, "float32"),
        (False, True, True, "float16"),
    ],
)
def test_the_quickest_precision_is_the_default(monkeypatch, cpu, bfloat16, int8, expected):
    for name, value in {"is_cpu": cpu, "has_fast_bfloat16": bfloat16, "has_fast_int8": int8}.items():
        monkeypatch.setattr(devices, name, lambda *_, value=value: value)
    assert (devices.encoder_precision(None, "auto"), devices.encoder_precision("float32", "auto")) == (
        expected,
        "float32",
    )


def test_a_language_model_is_refused_in_int8(model_folder):
    with pytest.raises(CitetraceError, match="only a verifier runs in int8"):
        loading.load(model_folder, precision="int8")


@pytest.mark.parametrize(("asked", "expected"), [(None, [3]), ("16", [])])
def test_threads_follow_a_containers_cores_unless_the_user_chose(monkeypatch, asked, expected):
    chosen = []
    monkeypatch.setattr("os.environ", {"OMP_NUM_THREADS": asked} if asked else {})
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    devices.limit_threads.__wrapped__()
    assert chosen == expected
