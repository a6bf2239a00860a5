"""Read what a chat model concluded, and not what it thought on the way."""

import re

# Part of each chat judge's identity. Raise it when a reply could be read otherwise, so that cached answers are void.
READING = 2

_NAMES = r"(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)"
_TAG = re.compile(
    rf"(?P<opens><{_NAMES}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis|<\|channel>thought)"
    rf"|</{_NAMES}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>",
    re.IGNORECASE,
)
_WRAPPER = re.compile(r"</?(?:answer|response)>|<\|(?:begin|end)_of_(?:solution|box)\|>", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"\W*\w+\W+(?:wait|hmm+)\s*(?:$|[^\w\s])", re.IGNORECASE)
# The word must stand alone: "No idea" and "yes/no" are not verdicts.
_VERDICT = re.compile(
    r"\W*(?:answer\W+)?(yes|no)[ \t]*(?:$|[\r\n.,!:;*_`\"'(—–]|- )(?!\s*(?:yes|no)\W*$)", re.IGNORECASE
)


def without_thoughts(reply: str) -> str:
    """Remove a reply's thoughts. One may lack its opening tag, which the template wrote, or be cut short."""
    said: list[str] = []
    at, thinking = 0, False
    for tag in _TAG.finditer(reply):
        if not thinking and tag["opens"]:
            said.append(reply[at : tag.start()])
        elif not thinking:
            said.clear()
        at, thinking = tag.end(), bool(tag["opens"])
    conclusion = _WRAPPER.sub("", "".join(said) + ("" if thinking else reply[at:]))
    return "" if _SECOND_THOUGHT.match(conclusion) else conclusion


def has_thought(reply: str) -> bool:
    """Say whether a reply opens or closes a thought."""
    return bool(_TAG.search(reply))


def without_tags(prompt: str) -> str:
    """Remove the tags of thoughts from a prompt, since a reply that quoted one would be misread."""
    return _TAG.sub(" ", prompt)


def read_verdict(reply: str) -> bool | None:
    """Read a reply as yes or no; None if it begins with neither."""
    match = _VERDICT.match(without_thoughts(reply))
    return match[1].lower() == "yes" if match else None
