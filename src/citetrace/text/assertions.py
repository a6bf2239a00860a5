"""Tell a line that states something from a label, where its layout alone would let it go unchecked."""

import regex

from citetrace.text.markup import without_markup
from citetrace.text.names import URL

_NUMBERING = regex.compile(r"\A(?:\W|\d+[.):]|\p{L}+ \d+[.:])*+")
_OPENS_A_LABEL = regex.compile(r"(?i)(?:wh(?:at|en|ere|ich|o|y)|how|if|before|after)\b(?!.*[,:!])")
# In "Things you can do", the verb belongs to a clause that only describes.
_VERB = regex.compile(
    r"(?i)(?<=\w )(?<!\w (?:you|we|i|they|to|that|which|who|what|can|will|should|must|not) )"
    r"(?:is|are|was|were|has|have|had|can(?:not)?|must|will|should|does|did|\w+n['’]t|ist|sind|est|sont|es|son) "
    r"|\A(?:never|always|do not|don['’]t) "
)
_PLAIN_VERB = regex.compile(
    r"\A(?:The|This|Our|It|You|We|All|Every|No)(?: [\w'’-]+){0,4}? (?!news|series)[a-z]{2,}(?:[^\Ws]s|ed)"
    r" (?!(?:of|and|or|for|you|that)\b)\w"
)
# An amount, unlike a year, a name such as "Windows 11 settings", or the count that opens "5 ways to save".
_AMOUNT = regex.compile(
    r"[$€£¥]\d|\d ?[%€]|(?<=\p{L}:? )(?<!(?i:top|step|option|part|phase|stage|type|level|day|week|section|the|of) )"
    r"(?!(?:1[5-9]|20)\d\d\b)\d[\d.,]* ?"
    r"(?:(?:[mk]?[glm]|mcg|(?:minute|hour|day|week|month|year|time|metre|meter|mile)s?)\b|[a-z]+ [a-z]|\p{Han})"
)
_OPENS_A_TOPIC = regex.compile(r"\w+ing\b|(?:\w+ ){1,3}(?:for|of|to|and|about)\b")
_SHORTEST_SENTENCE = 6  # words in lower case, where no verb is recognised


def states_something(text: str, *, by_length: bool = False) -> bool:
    """Say whether a heading, label or title reads as a statement: it has a verb or an amount, or is long."""
    text = _NUMBERING.sub("", without_markup(URL.sub("", text[:1000])))
    if _OPENS_A_LABEL.match(text) or text.endswith(tuple("?？")):
        return False
    is_long = by_length and sum(word.islower() for word in text.split()) >= _SHORTEST_SENTENCE
    is_long = is_long and not _OPENS_A_TOPIC.match(text)
    return bool(is_long or _VERB.search(text) or _PLAIN_VERB.match(text) or _AMOUNT.search(text))
