"""Two promises about release f54bc20: programs written against it keep working, and what it stored opens whole.

These tests use the public interface alone. When one fails, mend the code: the fixtures stand for users' files.
"""

import shutil
from importlib import import_module

import pytest
from released.public import FIXTURES, serving


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Replace the outer fixture of this name, which patches private modules."""
    import_module("huggingface_hub.constants")  # fixes where models are kept before the variable moves it
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    """Work in a copy of the fixtures, where the detectors find their model at `model`."""
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "work"))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(shutil.copytree(FIXTURES, tmp_path_factory.mktemp("server") / "work")) as client:
        yield client
