"""Decide which uncited sentences need no check, and whether text that was skipped could still mislead."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from citetrace.text.assertions import states_something
from citetrace.text.blocks import Aside
from citetrace.text.claims import FULL_STOPS, Sentence
from citetrace.text.conversation import is_small_talk
from citetrace.text.markup import BULLET, heading_of, without_markup
from citetrace.text.words import FUNCTION_WORDS, stem, stems, words

_UNDERLINED = re.compile(r"[ \t|\r]*+\n[ \t]*+(?:\|?[ \t:]*+(?:-{3,}|={3,})|\|[ :]*-+[ :]*\|)")
_FIGURE = re.compile(r"\d\d")
_POINTS_ON = re.compile(r"\b(?:here|follow\w*|steps|below)\b|\b(?:is|are|can):\Z", re.IGNORECASE)
_LINK_TITLE = re.compile(r"\]\([^()\s]{0,2000}+\s([^()\n]{1,2000})\)")
_SIGNPOSTS = stems("steps following based provided given passages sources answer summary brief")
_SPOKEN = ("conversation", "question", "lead_in")
_IT_IS = re.compile(r"(?i)\b(?:it|they)(?:['’]s|['’]re| is| are)\b")
_AFTER_BOLD = re.compile(r"(?<=\*\*) [^\x00-\x7f\w]+\s*\Z")  # an emoji
_CALLOUT = re.compile(r"\[![A-Za-z]+\]")
_LONGEST_LINE = 400
_LONGEST_LABEL = 2  # words
_LONGEST_LEAD_IN = 6  # content words
_LONGEST_CONDITION = 3  # content words, as in "For orders over $50:"


def reason_to_skip(answer: str, sentence: Sentence) -> str | None:
    """Say how a sentence is shown to assert nothing, or give None for a statement."""
    text, span = without_markup(sentence.text), sentence.span
    start = answer.rfind("\n", max(0, span.start - _LONGEST_LINE), span.start) + 1
    line = answer[start : start + _LONGEST_LINE].partition("\n")[0]
    bullet, is_prose = BULLET.match(line), span.of(answer).endswith(tuple(FULL_STOPS)) and "|" not in line
    is_heading = heading_of(_AFTER_BOLD.sub("", line[bullet.end() if bullet else 0 :]))
    if _CALLOUT.fullmatch(text):
        return "heading"
    if span.end <= start + len(line) and (is_heading or (not is_prose and _UNDERLINED.match(answer, span.end))):
        return None if any(states_something(cell, by_length=True) for cell in text.split("|")) else "heading"
    if without_markup(span.of(answer)).endswith(tuple("?？؟")):
        return "question"
    if text.endswith((":", "：")):  # it leads into a list, unless it has a figure of its own to state
        is_whole = len(stems(text)) > (_LONGEST_CONDITION if states_something(text) else _LONGEST_LEAD_IN)
        return None if is_whole and _FIGURE.search(text) and not _POINTS_ON.search(text) else "lead_in"
    return None if stems(text) else "conversation"


def is_statement(answer: str, sentence: Sentence) -> bool:
    """Tell a statement from a heading, a question and a lead-in to a list."""
    return reason_to_skip(answer, sentence) is None


def link_titles(answer: str, asides: Sequence[Aside]) -> list[Aside]:
    """Find the words after links' addresses, which no model reads, where they are not set aside already."""
    asides = sorted(asides, key=lambda one: one.start)
    starts = [one.start for one in asides]
    titles = (Aside(*found.span(1), "link") for found in _LINK_TITLE.finditer(answer))
    return [one for one in titles if not (at := bisect_right(starts, one.start)) or asides[at - 1].end <= one.start]


def may_assert(text: str, reason: str, question: str) -> bool:
    """Say whether skipped text could still tell a reader something: a yes or no, or more than a label or small talk."""
    found = words(text)
    # A lead-in or a refusal often repeats the question.
    idle = {*stems(question), *_SIGNPOSTS} if reason in ("lead_in", "conversation") else set()
    content = [word for word in found if word not in FUNCTION_WORDS and stem(word) not in idle]
    telling = sum(reason not in _SPOKEN or not is_small_talk(word) for word in content)
    if found[:1] in (["yes"], ["no"], ["not"]) or (content and _IT_IS.search(text)):
        return True
    return len(found) > _LONGEST_LABEL and (telling > 1 or (telling == 1 and states_something(text)))
