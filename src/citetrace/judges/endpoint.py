"""A judge behind any OpenAI-compatible endpoint."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from citetrace.errors import CitetraceError
from citetrace.judges.completions import Endpoint, Fault, Pacing, Reply
from citetrace.judges.judge import ATTESTATION, Judge, Pair, Said, Trial, Wording
from citetrace.judges.replies import has_thought, without_tags

__all__ = ["Pacing", "endpoint_judge"]

_BAD_REQUEST = (400, 422)
_RESUME = ". Run again to go on from here"
_HARMLESS = Pair("The door is red.", "The door is red.")


def endpoint_judge(
    model: str,
    url: str,
    pacing: Pacing,
    wording: Wording = ATTESTATION,
    *,
    advice: str = _RESUME,
    warn: Callable[[str], None] = lambda _: None,
) -> Judge:
    """Make a judge that asks a chat endpoint. `advice` ends a failure's message.

    Statuses do not tell whose fault a failure is: a filter may give 403, and a long document 429 or 500. So a harmless
    question follows it. If that is answered the fault is the document's, and the others go on.
    """
    endpoint, harmless = Endpoint(model, url, pacing), wording.message(_HARMLESS)
    refused: set[float] = set()
    lock = threading.Lock()

    def refuses(temperature: float, fault: Fault) -> bool:
        """Say whether the harmless question failed for its temperature alone, and remember that."""
        with lock:
            suspect = fault.status in _BAD_REQUEST or "temperature" in fault.cause.lower()
            if suspect and temperature not in refused and isinstance(endpoint.complete(harmless, None), Reply):
                refused.add(temperature)
                warn(f"{model} refuses a temperature of {temperature:g}, so it samples at its own")
            return temperature in refused

    def ask_one(trial: Trial, pair: Pair) -> Said:
        temperature = None if trial.temperature in refused else trial.temperature
        reply = endpoint.complete(without_tags(wording.message(pair)), temperature)
        if isinstance(reply, Reply):
            return _read(reply, wording)
        probe = reply if reply.timed_out and pacing.stop_on_timeout else endpoint.complete(harmless, temperature)
        if isinstance(probe, Reply):
            return f"the judge gave no answer for that text: {reply.cause}"
        if temperature is not None and refuses(temperature, probe):
            return ask_one(trial, pair)
        raise CitetraceError(f"the judge at {endpoint.host} failed: {probe.cause}{advice}")

    def ask(pairs: Sequence[Pair], trial: Trial) -> Iterator[Said]:
        with ThreadPoolExecutor(pacing.concurrency) as pool:
            yield from pool.map(partial(ask_one, trial), pairs)

    return Judge(f"endpoint:{model}", [url, *wording.identity], ask, "replies")


def _read(reply: Reply, wording: Wording) -> Said:
    if reply.finish_reason == "content_filter":
        return "the judge or its filter refused that text"
    cut = reply.finish_reason == "length"
    # A thought that lacks its opening tag and is cut short looks like an answer.
    known = not cut or reply.reasoned_apart or has_thought(reply.text)
    if known and (verdict := wording.read(reply.text)) is not None:
        return float(verdict)
    return "the judge's reply was cut short; raise the endpoint's limit on tokens" if cut else None
