"""Guard the text of a chat completion, and leave all else in it as it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import citetrace
from citetrace.check.display import OnFlag
from citetrace.io.fields import get
from citetrace.server.requests import cause_of

Json = dict[str, Any]
OnError = Literal["pass", "block"]


@dataclass(frozen=True)
class Guarding:
    """How one request's reply is guarded. With an `unchecked` reason it is passed through."""

    checker: "citetrace.Checker"
    question: Any
    sources: Any
    on_flag: OnFlag
    on_error: OnError
    unchecked: str | None
    count: Callable[["citetrace.Result"], None]
    error: str | None = None  # that kept the sources from being read

    def without_text(self) -> Json:
        """Report on a choice that is not checked."""
        return _unchecked(self.unchecked or "the reply has no text") | ({"error": self.error} if self.error else {})

    def checked(self, result: "citetrace.Result") -> Json:
        """Report on a choice that was checked."""
        self.count(result)
        return result.model_dump()

    def failed(self, error: Exception) -> Json:
        """Report on a choice whose check failed."""
        fate = "withheld" if self.on_error == "block" else "passed unchecked"
        return _unchecked(f"checking failed, so the text was {fate}") | {"error": cause_of(error)}

    def blocks(self, report: Json) -> bool:
        """Say whether a choice's text was withheld."""
        return "error" in report and self.on_error == "block"

    def finish(self, choice: Json, report: Json) -> None:
        """Make a choice say that its text was withheld, and take out the tokens that would show what was dropped."""
        if self.blocks(report) and choice.get("finish_reason"):
            choice["finish_reason"] = "content_filter"
        if (self.blocks(report) or self.on_flag == "drop") and not self.unchecked:
            choice |= {name: None for name in ("logprobs", "token_ids") if choice.get(name)}


def split_content(content: Any) -> tuple[str, list[Any]]:
    """Give a content's text, and its other parts, such as thoughts and images."""
    texts, others = [], []
    for part in content if isinstance(content, list) else [content]:
        if get(part, "type") in (None, "text", "output_text"):
            texts.append(get(part, "text") if isinstance(part, dict) else part)
        else:
            others.append(part)
    return "".join(filter(None, texts)), others


def _unchecked(why: str) -> Json:
    return {"status": "unchecked", "score": None, "warnings": [why]}


def attach(holder: Json, reports: dict[int, Json]) -> None:
    """Put the first choice's report under "citetrace", and with several choices all of them too."""
    ordered = [reports[index] for index in sorted(reports)]
    holder |= {"citetrace": ordered[0]} | ({"citetrace_choices": ordered} if len(ordered) > 1 else {})


async def guard_completion(completion: Json, how: Guarding) -> Json:
    """Guard each choice of a whole completion, in place."""
    reports = {0: how.without_text()}
    for index, choice in enumerate(completion["choices"]):
        filtered = choice.get("finish_reason") == "content_filter"  # which may leave no message
        message = (choice.get("message") or {}) if filtered else choice["message"]
        (answer, others), reports[index] = split_content(message.get("content")), how.without_text()
        if answer and not how.unchecked:
            try:
                result = await how.checker.acheck(question=how.question, sources=how.sources, answer=answer)
                text, reports[index] = result.text(how.on_flag), how.checked(result)
            except Exception as error:
                text, reports[index] = answer * (how.on_error == "pass"), how.failed(error)
            listed = isinstance(message["content"], list)
            message["content"] = [*others, {"type": "text", "text": text}] if listed else text
        how.finish(choice, reports[index])
    attach(completion, reports)
    return completion
