"""Tell sentences that assert something from headings, courtesies, refusals and questions. The phrases are English."""

import re

from citetrace.text.claims import Sentence
from citetrace.text.markup import BULLET, heading_of, without_markup
from citetrace.text.words import stems

_MATERIAL = r"(?:passages?|sources?|documents?|context|information|texts?|articles?|data)"
_LEAD = (
    rf"(?:(?:unfortunately|however|sorry|note|therefore|but"
    rf"|based on the [\w ]{{0,20}}{_MATERIAL}[\w ]{{0,12}})[,:]? ){{0,3}}+"
)
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening))(?:,? \w+){0,2}"
    r"|sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|good luck|enjoy|cheers|(?:best|kind) regards"
    r"|you(?:'re| are) welcome|(?:that(?:'s| is) an? |what an? )?(?:great|good|excellent|interesting) question"
    r"|(?:thanks|thank you)(?: (?:for|so|very)\b.*)?|have a (?:nice|great|good) day"
    r"|(?:(?:sure|certainly|of course)\W+)?(?:i(?:'d| would|'m| am)(?: be)? )?(?:happy|glad) to (?:help|assist)\b.*"
    r"|(?:i )?hope (?:this|that|it|these)\b.*|(?:please )?(?:let me know|feel free)\b.*"
    r"|if you (?:have|need) (?:any )?(?:other|more|further)\b.*"
    r"|(?:sure\W+)?here(?:'s| is| are) (?:a|the|my|some) (?:\w+ )?(?:summary|answer|overview|steps)\b[^:]*)",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    rf"{_LEAD}(?:(?:i(?:'m| am) (?:sorry|afraid)|i apologi[sz]e)\W*(?:but )?)?"
    r"(?:i (?:really )?(?:do not|don't|cannot|can't|could not|couldn't|did not|didn't) "
    r"(?:know|have|find|answer|say|tell|provide|determine|see|help|confirm)"
    r"|i(?:'m| am| was) (?:not sure|not certain|unsure|unable|not able)|i(?:'m| am) sorry$"
    r"|i have no (?:idea|information)|unable to answer"
    r"|there(?: is|'s) (?:no|not enough|insufficient) (?:\w+ )?(?:information|mention)"
    rf"|(?:the|these|none of the) (?:\w+ )?{_MATERIAL} (?:\w+ )?(?:do not|don't|does not|doesn't) "
    r"(?:\w+ly )?(?:say|mention|provide|contain|specify|include|answer|state|cover))\b(?P<rest>.*)",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"[,;] (?:but|however|though|although)\b|;", re.IGNORECASE)
_UNDERLINED = re.compile(r"[^\n]{0,400}\n[ \t]*(?:\|?[ \t:]*(?:-{3,}|={3,})|\|[ :]*-+[ :]*\|)")
_FIGURE = re.compile(r"\d\d")
_POINTS_ON = re.compile(r"\b(?:here|follow\w*|steps|below)\b", re.IGNORECASE)
_LONGEST_LINE = 400
_LONGEST_LABEL = 6


def asserts_something(answer: str, sentence: Sentence) -> bool:
    text, span = without_markup(sentence.text).replace("’", "'"), sentence.span
    start = answer.rfind("\n", max(0, span.start - _LONGEST_LINE), span.start) + 1
    line = answer[start : start + _LONGEST_LINE].partition("\n")[0]
    bullet, asks = BULLET.match(line), without_markup(span.of(answer)).endswith(tuple("?？؟"))
    is_heading = heading_of(line[bullet.end() if bullet else 0 :])
    if not stems(text) or asks or _COURTESY.fullmatch(text):
        return False
    if span.end <= start + len(line) and (is_heading or _UNDERLINED.match(answer, span.end)):
        return False
    if text.endswith((":", "：")):  # it leads into a list, unless it has a figure of its own to state
        return len(stems(text)) > _LONGEST_LABEL and bool(_FIGURE.search(text)) and not _POINTS_ON.search(text)
    refusal = _REFUSAL.fullmatch(text)
    return not refusal or bool(_GOES_ON.search(refusal["rest"]))
