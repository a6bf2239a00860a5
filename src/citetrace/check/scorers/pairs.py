"""Put a query to an entailment model: a premise from the sources, and a hypothesis that can stand alone.

Context goes into the premise wherever it can. In the hypothesis the model would try to verify it too, and call a
true claim neutral.
"""

import re
from dataclasses import dataclass

from citetrace.check.answers import Query
from citetrace.check.scorers.retrieval import CountTokens, Premise, Retriever
from citetrace.records import Span
from citetrace.signals.numbers import NumberMatch, compare_numbers
from citetrace.text.markup import Excerpt, without_markup

# Lengths are in bytes of UTF-8, in which a sentence is about as long in Chinese as in English.
_BARE_REPLY = 24
_FRAGMENT = 45
_LIST_FRAGMENT = 110
_LONGEST_CONTEXT = 240
_OPENING_WORDS = 32
_REFERS_BACK = re.compile(
    r"\b(?:it|its|they|their|them|this|that|these|those|he|his|she|her|such|both|there|then|otherwise"
    r"|the (?:same|latter)"
    r"|er|sie|es|diese?[mnrs]?|da(?:s|nn|bei|für|von|zu|mit|nach)|dort|ihre?|seine?"
    r"|él|ellas?|ellos|est[aeo]s?|es[aeo]s?|sus?|dich[ao]s?|allí"
    r"|ils?|elles?|cela|ce|cet|cette|ces|celui|celle|son|sa|ses|leurs?)\b"
    r"|[它他她其该这那此]|それ|その|これ|この|同",
    re.IGNORECASE,
)
_STOPS = tuple(".!?:。！？：")


@dataclass(frozen=True)
class Pair:
    premise: str
    hypothesis: str  # ends with the claim's own words, and a full stop
    words: Excerpt
    start: int  # of those words in the hypothesis
    passage: Premise  # the sources' share of the premise
    numbers: list[NumberMatch]


def make_pair(query: Query, retriever: Retriever, count: CountTokens, tokens: int) -> Pair:
    """Read at most `tokens` of the query's sources."""
    claim, question = query.answer.in_context[query.claim], _short(without_markup(query.answer.record.question))
    question += "?" * bool(question and not question.endswith(_STOPS))  # a search query must not read as a fact
    earlier, words = _split(claim.words, query.part)
    above = _short(claim.lead_in or (claim.heading and f"{claim.heading}:"))
    is_fragment = _size(words.text) <= (_LIST_FRAGMENT if claim.lead_in else _FRAGMENT) or words.text[:1].islower()
    if earlier:
        opening, context = "", [above, earlier]
    elif above and is_fragment and not claim.previous:
        opening, context = above, []
    elif _size(claim.previous + words.text) <= _BARE_REPLY and (claim.opens_answer or claim.previous):
        opening, context, question = _sentences(question, claim.previous), [], ""
    else:
        refers_back = _size(words.text) <= _FRAGMENT or _REFERS_BACK.search(words.text, 0, _OPENING_WORDS)
        opening, context = "", [above, claim.previous if refers_back else ""]
    sources = [query.answer.sources[source] for source in query.sources]
    passage = retriever.premise(_sentences(opening, words.text), sources, count, tokens)
    numbers = compare_numbers(words.text, passage.text, query.answer.record.question)
    worked_out = [
        f"{one.stated_as} = {words.text[one.start : one.end]}"
        for one in numbers
        if one.status in ("converted", "derived") and one.stated_as
    ]
    premise = _sentences(question, passage.text, *worked_out, *map(_short, context))
    start = len(opening) + 1 if opening else 0
    return Pair(premise, f"{opening} "[:start] + _sentences(words.text), words, start, passage, numbers)


def _split(words: Excerpt, part: Span | None) -> tuple[str, Excerpt]:
    """Give the words before a part of a sentence, and those of the part."""
    inside = [i for i, at in enumerate(words.places) if part and at is not None and part.start <= at < part.end]
    if not inside:
        return "", words
    first = max((i + 1 for i, at in enumerate(words.places[: inside[0]]) if at is not None), default=0)
    first += len(words.text[first:]) - len(words.text[first:].lstrip(" ,;，、；"))
    return words.text[:first].rstrip(" ,;，、；"), words[first : inside[-1] + 1]


def _sentences(*texts: str) -> str:
    return " ".join(text if text.rstrip("\"'”’)").endswith(_STOPS) else f"{text}." for text in texts if text)


def _short(context: str) -> str:
    """Keep the end, which is nearest to the claim."""
    return context.encode()[-_LONGEST_CONTEXT:].decode(errors="ignore")


def _size(text: str) -> int:
    return len(text.encode())
