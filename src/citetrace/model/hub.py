"""Find the commit that a Hub name stands for, online or offline, and say why the Hub would not serve it."""

from pathlib import Path

from citetrace.errors import CitetraceError

_CONFIG = "config.json"


def find_commit(name: str, revision: str | None) -> str:
    """Ask the Hub for a model's commit, and fetch its config. Without the Hub, take the one that was downloaded."""
    from huggingface_hub import hf_hub_download

    if revision is None and (downloaded := _downloaded_commit(name)) and _ask_once(name, None, _CONFIG):
        return downloaded
    try:
        return Path(hf_hub_download(name, _CONFIG, revision=revision)).parent.name
    except Exception as error:  # the Hub's library passes on its HTTP client's errors, which share no type with its own
        raise CitetraceError(_explain(error, name, revision, _CONFIG)) from error


def withheld(name: str, revision: str | None, file: str) -> str | None:
    """Say why a file could not be downloaded; None if it was, or if the model has no such file."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    if try_to_load_from_cache(name, file, revision=revision):
        return None
    error = _ask_once(name, revision, file)
    return None if error is None or isinstance(error, EntryNotFoundError) else _explain(error, name, revision, file)


def _ask_once(name: str, revision: str | None, file: str) -> Exception | None:
    """Ask for a file, with no retries to wait for and no cache, and give the error if there is one."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, file, revision=revision))
    except Exception as error:
        return error
    return None


def _downloaded_commit(name: str) -> str | None:
    """Find the cached commit that has weights: the main branch's, or else the last one to be downloaded.

    A detector downloads its models by commit, and the cache then holds no record of the main branch.
    """
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    weights = [file for file in folder.glob("snapshots/*/*.safetensors") if file.with_name(_CONFIG).is_file()]
    if not weights:
        return None
    main = folder / "refs" / "main"
    head = main.read_text().strip() if main.is_file() else None
    return max(weights, key=lambda file: (file.parent.name == head, file.lstat().st_mtime_ns)).parent.name


def _explain(error: BaseException, name: str, revision: str | None, file: str) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError):
        error = error.__cause__ or ConnectionError()
    if isinstance(error, errors.HFValidationError):
        return f"unknown model '{name}': it is neither a folder nor a name on the Hugging Face Hub"
    if isinstance(error, errors.GatedRepoError):
        return f"model {name} is gated: accept its terms, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"model {name} has no revision '{revision or 'main'}' on the Hub"
    if isinstance(error, errors.DisabledRepoError):
        return f"model {name} has been disabled on the Hub"
    if isinstance(error, errors.EntryNotFoundError):
        return f"{name} is on the Hub but has no {file}; name a whole model in transformers' format"
    if isinstance(error, errors.HfHubHTTPError):
        missing = isinstance(error, errors.RepositoryNotFoundError)
        return _explain_status(404 if missing else error.response.status_code, name)
    if isinstance(error, errors.FileMetadataError):
        return f"cannot download model {name}: the reply did not come from a Hub; check HF_ENDPOINT and any proxy"
    if isinstance(error, OSError) and error.filename:
        return f"cannot download model {name} to {error.filename}: {(error.strerror or 'it failed').lower()}"
    return (
        f"model {name} is not downloaded yet and the Hugging Face Hub cannot be reached: "
        "connect to the network once, or copy it into this machine's Hugging Face cache"
    )


def _explain_status(status: int, name: str) -> str:
    if status == 404:  # the Hub answers alike for a private model and for none
        return (
            f"model '{name}' is not a folder, and on the Hub it is private or does not exist: "
            "check the name, or run `hf auth login` with a token that can read it"
        )
    causes = {
        401: "the token is wrong or has expired; run `hf auth login`, or correct HF_TOKEN",
        403: "access is forbidden; check the token's permissions, and any proxy or mirror",
        429: "there have been too many requests; try again later",
    }
    cause = causes.get(status, "try again later" if status >= 500 else "the request was refused")
    return f"the Hub did not serve model {name} (HTTP {status}): {cause}"
