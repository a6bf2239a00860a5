"""Find the blocks of an answer that are not prose: code, displayed maths, a model's reasoning and its tools' output.

A block that is never closed hides nothing, so it is read as prose.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from citetrace.text.styles import BLOCK_OPENER

_CLOSERS = {"$$": "$$", "\\[": "\\]", "[think]": "[/THINK]", "◁think▷": "◁/think▷", "<|channel>thought": "<channel|>"}
_THINKS = re.compile(r"think|thought|reason|analysis|scratchpad", re.IGNORECASE)
_REST_OF_LINE = re.compile(r"[ \t\r]*+(?:\n|\Z)")


@dataclass(frozen=True, slots=True)
class Aside:
    """Text of an answer that is not checked, and why."""

    start: int
    end: int
    reason: str
    unexplained: str | None = None  # its words, less those that are known to be harmless


def find_blocks(answer: str) -> tuple[list[Aside], list[str]]:
    """Find the blocks, and the endings that would close those that are open."""
    blocks: list[Aside] = []
    unclosed: dict[str, None] = {}
    at = 0
    while opener := BLOCK_OPENER.search(answer, at):
        start, at = opener.span()
        if opener["thought_ends"] and not blocks:  # a chat template wrote the opening tag
            blocks.append(Aside(0, at, "reasoning"))
        if opener["inline"] or opener["thought_ends"]:
            continue
        reason, closer = _kind(opener)
        fence = rf"^[ \t>]{{0,12}}{opener['fence']}+" if opener["fence"] else None
        pattern = re.compile(fence or re.escape(closer), re.MULTILINE | re.IGNORECASE)
        closed = None if closer in unclosed else pattern.search(answer, at)
        if closed:
            at = closed.end()
            # Maths that a sentence goes on from, on its own line, is part of that sentence.
            if reason != "math" or "\n" in answer[start:at] or _REST_OF_LINE.match(answer, at):
                blocks.append(Aside(start, at, reason))
        elif reason == "reasoning" and not blocks and not answer[:start].strip():  # it was cut off while thinking
            return [Aside(start, len(answer), reason)], []
        else:
            unclosed[closer] = None
            blocks += [Aside(start, at, reason)] * (reason != "math")
    return blocks, list(unclosed)


def _kind(opener: re.Match[str]) -> tuple[str, str]:
    """Give the reason to skip a block, and what closes it."""
    if opener["fence"]:
        return "code", f"\n{opener['fence']}"
    if opener["math"]:
        return "math", _CLOSERS.get(opener["math"]) or opener["math"].replace("begin", "end", 1)
    closer = f"</{opener['tag']}>" if opener["tag"] else _CLOSERS.get(opener[0].lower(), "<|end|>")
    if opener["tag"] and opener["tag"].lower() == "pre":
        return "code", closer
    return "reasoning" if _THINKS.search(opener[0][:30]) else "tool_output", closer


def blank_out(text: str, asides: Iterable[Aside]) -> str:
    """Replace the asides with line breaks, so that offsets hold."""
    pieces, done = [], 0
    for aside in asides:
        pieces += [text[done : aside.start], "\n" * (aside.end - aside.start)]
        done = aside.end
    return "".join(pieces) + text[done:]
