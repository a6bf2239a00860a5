"""A reasoning model's prompt may end by opening a thought. An answer must not be read as part of it."""

import re
from dataclasses import dataclass

# <think>, <seed:think>, <thought>, [THINK], <|START_THINKING|>, ◁think▷ and their kin, but not the tags that end them.
_OPENING = re.compile(
    r"(?P<tag>(?:<\|?|\[|◁)(?:\w{1,16}:|(?:start|begin)_(?:of_)?)?(?:think|thinking|thought|reasoning)"
    r"(?:_start|_begin)?(?:\|?>|\]|▷))\s*\Z",
    re.IGNORECASE,
)
_START = re.compile("start|begin", re.IGNORECASE)


@dataclass(frozen=True)
class Thought:
    """A thought that a prompt opens and leaves empty."""

    start: int  # of its tag in the prompt
    opening: str
    closing: str
    ending: str  # the text that closes it, laid out as its opening was


def open_thought(prompt: str) -> Thought | None:
    """Find the tag with which a prompt ends, if it opens a thought."""
    if not (found := _OPENING.search(prompt)):
        return None
    tag = found["tag"]
    closing = _START.sub(lambda word: "END" if word[0].isupper() else "end", tag)
    if closing == tag:
        closing = re.sub(r"^(<\||.)", r"\1/", tag)
    return Thought(found.start(), tag, closing, f"\n{closing}\n\n" if "\n" in found[0] else closing)


def before_answer(prompt: str, answer: str = "") -> str:
    """End a prompt so that the answer follows the thought. One that brings its own reasoning continues the thought."""
    if not (thought := open_thought(prompt)):
        return prompt
    if answer.lstrip().startswith(thought.opening):
        return prompt[: thought.start]
    return prompt if thought.closing in answer else prompt + thought.ending
