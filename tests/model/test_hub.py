"""Loading through the Hub's own library, whose HTTP client is answered in this process."""

import hashlib
import os

import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http, httpx

from citetrace import CitetraceError
from citetrace.model.loading import identify, load

NAME, OLD, NEW = "someone/model", "a" * 40, "b" * 40


class Hub:
    """Serves one folder at any commit. A `failure`, an exception or a reply, meets the paths that end in `failing`."""

    def __init__(self, folder):
        self.folder, self.main, self.failure, self.failing, self.requests = folder, OLD, None, "", 0

    def __call__(self, request):
        self.requests += 1
        if self.failure and request.url.path.endswith(self.failing):
            if isinstance(self.failure, Exception):
                raise self.failure
            return httpx.Response(self.failure[0], headers=self.failure[1])
        revision, _, file = request.url.path.partition("/resolve/")[2].partition("/")
        commit = {"X-Repo-Commit": self.main if revision == "main" else revision}
        if not (self.folder / file).is_file():
            return httpx.Response(404, headers=commit | {"X-Error-Code": "EntryNotFound"})
        content = (self.folder / file).read_bytes()
        return httpx.Response(200, headers=commit | {"ETag": hashlib.sha256(content).hexdigest()}, content=content)


@pytest.fixture
def hub(model_folder, tmp_path, monkeypatch):
    served = Hub(model_folder)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(_http.time, "sleep", lambda _: None)
    huggingface_hub.set_client_factory(lambda: httpx.Client(transport=httpx.MockTransport(served)))
    yield served
    huggingface_hub.set_client_factory(_http.default_client_factory)


NO_NETWORK = httpx.ConnectError("no route")
FAILURES = [
    ((401, {"X-Error-Code": "RepoNotFound"}), "private or does not exist"),
    ((404, {"X-Error-Code": "RepoNotFound"}), "private or does not exist"),
    ((401, {"X-Error-Message": "Invalid credentials in Authorization header"}), "token is wrong"),
    ((403, {"X-Error-Code": "GatedRepo"}), "is gated"),
    ((403, {}), r"HTTP 403\): access is forbidden"),
    ((403, {"X-Error-Message": "Access to this resource is disabled."}), "has been disabled"),
    ((404, {"X-Error-Code": "RevisionNotFound"}), "has no revision 'v2'"),
    ((404, {"X-Error-Code": "EntryNotFound"}), "has no config.json"),
    ((429, {}), "too many requests"),
    ((503, {}), "HTTP 503"),
    ((200, {}), "did not come from a Hub"),
    (NO_NETWORK, "cannot be reached"),
    (httpx.ProxyError("refused"), "cannot be reached"),
]


@pytest.mark.parametrize(("failure", "message"), FAILURES)
def test_each_failure_of_the_hub_has_its_own_message(hub, failure, message):
    hub.failure = failure
    with pytest.raises(CitetraceError, match=message):
        load(NAME, revision="v2")


@pytest.mark.parametrize(
    ("failure", "message"),
    [((403, {"X-Error-Code": "GatedRepo"}), "is gated"), ((403, {}), "forbidden"), (NO_NETWORK, "cannot be reached")],
)
@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_file_that_is_withheld_after_the_config_is_not_called_missing(hub, file, failure, message):
    hub.failure, hub.failing = failure, file
    with pytest.raises(CitetraceError, match=message):
        load(NAME)


def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path):
    (tmp_path / "hub").write_text("a file in the folder's place")
    with pytest.raises(CitetraceError, match=r"cannot download model someone/model to .*hub"):
        load(NAME)


def test_a_model_that_was_downloaded_by_commit_is_found_offline_by_name(hub, citetrace, monkeypatch):
    load(NAME, revision=OLD)  # as a detector does
    hub.failure, hub.requests = NO_NETWORK, 0
    assert (load(NAME).revision, hub.requests) == (OLD, 1)  # with no retries to wait for
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert identify(NAME) == OLD
    assert citetrace("doctor", "--model", NAME)[0] == 0
    with pytest.raises(CitetraceError, match="not downloaded yet"):
        load(NAME, revision=NEW)


def test_online_a_name_is_the_main_branch_and_offline_the_best_commit_that_has_weights(hub, tmp_path):
    def offline():
        hub.failure = NO_NETWORK
        commit, hub.failure = identify(NAME), None
        return commit

    def download(commit):
        huggingface_hub.hf_hub_download(NAME, "config.json", revision=commit)
        return huggingface_hub.hf_hub_download(NAME, "model.safetensors", revision=commit)

    os.utime(download("c" * 40), (0, 0), follow_symlinks=False)
    download(OLD)
    hub.main = NEW
    assert (identify(NAME), offline()) == (NEW, OLD)  # of the main branch, only the config is here
    os.utime(download(NEW), (0, 0), follow_symlinks=False)
    assert offline() == NEW
