"""Find numbers, amounts, dates and times in six languages, each with every way in which it can be read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from citetrace.text import vocabulary as words
from citetrace.text.quantities import ORDINALS, Quantity
from citetrace.text.vocabulary import CJK_DIGITS, MONTHS, NO_UNIT, NUMBERS, SCALES, SPELLINGS, Unit


def _any_of(spellings: Iterable[str]) -> str:
    """Build a pattern that prefers the longest spelling, grouped by first letter for speed."""
    rests: dict[str, list[str]] = {}
    for spelling in sorted(spellings, key=len, reverse=True):
        rests.setdefault(spelling[0], []).append(re.escape(spelling[1:]))
    return "(?:" + "|".join(f"{re.escape(first)}(?:{'|'.join(rest)})" for first, rest in rests.items()) + ")"


# Lower case, half width, plain spaces and dashes, one character for one so that offsets hold.
_FOLD = {code: chr(code).lower() for code in range(0xDF)}
_FOLD |= {code: chr(code - 0xFEE0).lower() for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
_FOLD |= {ord(old): new for old, new in zip("\u00a0\u202f\u2009\u3000−–‑’￥〜", "    ---'¥~", strict=True)}

_LETTER = "a-zß-öø-ÿ"
_END = rf"(?:(?<![{_LETTER}])|(?![{_LETTER}]))"
_CJK = "".join(CJK_DIGITS)
_MONTH = rf"{_any_of(MONTHS)}{_END}"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)"
_COUNT = rf"(?:\d{{1,2}}|[{_CJK}十]{{1,3}})"
_YEAR = r"[12]\d{3}(?!\d)"

_START = re.compile(rf"\d+|quatre-vingts?|[{_LETTER}]+|[{_CJK}十百千半¼½¾]")
_WORD = re.compile(rf"(?P<joint> (?:and|y|et) |[ -])?(?P<word>quatre-vingts?|[{_LETTER}]+|[十百千万萬亿億兆])")
_DIGITS = re.compile(r"\d{1,3}(?:[ ']\d{3}(?!\d)){1,5}(?:[.,]\d+)?|\d+(?:[.,]\d+|(?<!\d{4})，\d{3}(?!\d))*")
_BARE_POINT = re.compile(r"(?<=\.)(?<![^\s($]\.)")  # as in ".5"
_GROUPED = re.compile(r"(?!0)\d{1,3}(?:([., '])(?:\d{2,3}\1)*\d{3})")
_CJK_NUMBER = re.compile(rf"零?([{_CJK}]{{1,12}})(?:[点・]([{_CJK}]{{1,6}})(?![十{_CJK}]*分))?")
_GERMAN_PART = re.compile(rf"{_any_of(words.GERMAN)}|hundert|tausend|und")
_FRACTION = re.compile(
    rf"(?:(?P<whole>\d{{1,2}}) )?(?P<above>[1-9])/(?P<below>[2-9]|10)(?![\d/])"
    rf"|(?P<parts>{_COUNT})分[之の](?P<taken>{_COUNT})"
)
_AND_A_HALF = re.compile(rf"(?: and a half| y medi[oa]| et demie?| ?½|个?半(?!导|導)){_END}")
_UNIT = re.compile(rf"\.?(?: de | d'|[ -]|[多余])?(?P<unit>{_any_of(SPELLINGS)}){_END}(?!(?<=成)[员員本功立长長为])")
_COUNTER = re.compile(rf"[多余]?[{words.COUNTERS}]|(?:st|nd|rd|th|s|x|e|er|ème){_END}(?!\d)")
_BEFORE = re.compile(
    rf"(?:{_END}(?:{'|'.join(f'(?P<{name}>{hedges})' for name, hedges in words.HEDGES_BEFORE.items())}) ?)?"
    r"(?P<sign>(?P<minus>(?<![\w%)-])(?<![\d%] )-|\bminus |零下|マイナス)?"
    rf"(?:(?P<unit>us\$|[$€£¥]|(?<![{_LETTER}])(?:usd|eur|gbp|jpy|cny|rmb|chf)|百分之) ?)?)\Z"
)
_AFTER = re.compile("|".join(f"(?P<{name}>{hedges})" for name, hedges in words.HEDGES_AFTER.items()))
_LABEL = re.compile(
    rf"(?:[{_LETTER}][-_/]?|[#§№第]|[{_LETTER}]\d+-|\[(?:\d+, ?)*|\b(?:versi[oó]n|release|id|no\.|nr\.|n[°º]|iso|rfc"
    r"|step|schritt|paso|étape|figure|fig\.|table|section|item|source|passage|document):? "
    r"|(?:版本|バージョン) ?)\Z"
)
_IDENTIFIER = re.compile(rf"[{_LETTER}_]")
_HASH = re.compile(r"[a-z]\d+[a-z]")  # "5b3f" is not five billion
_CODE_NAME = re.compile(r"(?<![a-z])[a-z]\Z")
_SERIAL = re.compile(r"\d{1,12}(?:-\d{1,12}){2,}")
_LIST_NUMBER = re.compile(r"(?:(?<![^\n])[ *-]*|(?<=[:;] ))\d{1,2}(?:[.)] |、)|\(\d{1,2}\)")
_RANGE = re.compile(r" ?(?:[-—~至到]|から|to|and|or|bis|und|oder|a|al|y|o|à|au|et|ou) ?")
_AND = re.compile(" ?| (?:and|und|y|et) ")
_DATE_FORMS = (
    rf"(?P<year>{_YEAR})([-/.])(?P<month>\d\d?)\2(?P<day>{_DAY})(?:t(?=\d))?",
    rf"(?P<day>{_DAY})([-/.])(?P<either>{_DAY})\2(?P<year>{_YEAR}|(?<=/)\d\d(?!\d)|(?<=\d\d\.\d\d\.)\d\d\b)",
    rf"(?P<day>{_DAY})(?:st|nd|rd|th|er|\.|º)?(?: of | de |[ -])(?P<month>{_MONTH})"
    rf"(?:\.?,?(?: del? |[ -])(?P<year>{_YEAR}))?",
    rf"(?P<month>{_MONTH})(?:\.? (?P<day>{_DAY})(?:st|nd|rd|th)?(?![.,:]\d| ?%))?"
    rf"(?:\.?,? (?:of |del? )?(?P<year>{_YEAR}))?",
    rf"(?:(?P<year>\d{{4}}|[{_CJK}]{{4}}) ?年 ?)?(?P<month>{_COUNT}) ?月(?: ?(?P<day>{_COUNT}) ?[日号號])?",
    rf"(?P<month>0[1-9]|1[0-2])/(?P<year>{_YEAR})",
)
_DATES = [re.compile(form) for form in _DATE_FORMS]
_VERB = re.compile(r"\d\d? (?:may|march) [a-z]")  # verbs, since the months have capitals
_MORNING = r"a\.?m\b\.?|de la mañana|du matin|morgens|in the morning|上午|早上|凌晨|午前"
_EVENING = r"p\.?m\b\.?|de la tarde|de la noche|du soir|de l'après-midi|abends|nachmittags|下午|晚上|午後"
_CLOCK = re.compile(
    rf"(?P<hour>{_COUNT})(?:(?::|\.(?=\d\d ?(?:uhr|[ap]\.?m\b))|h| h )(?P<minute>[0-5]\d)(?::\d\d)?(?!\d)"
    rf"|(?P<cjk>[点點时時])(?![間间点{_CJK}](?![十分]))(?:(?P<past>{_COUNT})分|(?P<half>半))?)?"
    rf"(?P<named> ?(?:uhr|o'clock)\b)?(?: ?(?:(?:h|heures?) )?(?:(?P<am>{_MORNING})|(?P<pm>{_EVENING})))?"
)
_PERIOD = re.compile(rf"(?:(?P<am>{_MORNING})|(?P<pm>{_EVENING})) ?\Z")
_OPENING_WORDS = {*MONTHS, *NUMBERS, *CJK_DIGITS, *words.LEADING_SCALES}
_SHORT_SCALES = ("mio", "mrd", "tsd", "mill")
_ALSO_CLOCK = ("h", "heure", "heures", "horas")
_MOST_DIGITS = 24
_MOST_PARTS = 16
_LOOK_BACK = 22


@dataclass(frozen=True)
class Figure:
    """A number as written. A date is read as the number YYYYMMDD, zeros for what it omits; a clock, in minutes."""

    start: int
    end: int
    readings: tuple[Quantity, ...]  # the likeliest first: "27.350" is 27350 or 27.35
    scale: float = 1.0  # of a closing "million" or its like; the readings include it
    firm: bool = True  # not a list number, part of an id, or a word such as "one"
    is_year: bool = False


@dataclass(frozen=True)
class _Numeral:
    end: int
    values: tuple[float, ...]
    steps: tuple[float, ...]
    scale: float = 1.0


@lru_cache(maxsize=256)
def find_figures(text: str) -> tuple[Figure, ...]:
    """Find every figure, in order and in linear time."""
    folded = text.translate(_FOLD)
    found: list[Figure] = []
    for token in _START.finditer(folded):
        word, start = token[0], token.start()
        opens_figure = word in _OPENING_WORDS or word[0].isdecimal() or _german(word) is not None
        if not opens_figure or (found and start < found[-1].end):
            continue
        date = None if _VERB.match(text, start) else _date(folded, start)
        if figure := date or _clock(folded, start) or _amount(text, folded, token):
            found[-1:] = _join(folded, found[-1], figure) if found else [figure]
    return tuple(found)


def _date(text: str, start: int) -> Figure | None:
    for match in filter(None, (pattern.match(text, start) for pattern in _DATES)):
        parts = match.groupdict()
        year, month, day, either = (_integer(parts.get(name)) for name in ("year", "month", "day", "either"))
        if 0 < year < 100:
            year += 2000 if year < 50 else 1900
        orders = ((either, day), (day, either)) if either else ((month, day),)
        dates = [year * 10_000 + month * 100 + day for month, day in orders if 1 <= month <= 12 and day <= 31]
        # A lone "sept" is the French seven.
        if dates and match[0] != "sept":
            readings = tuple(Quantity(*match.span(), date, "date") for date in dates)
            return Figure(*match.span(), readings, firm=bool(year or day or "月" in match[0]))
    return None


def _clock(text: str, start: int) -> Figure | None:
    match = _CLOCK.match(text, start)
    if not match or match.lastgroup == "hour":
        return None
    hour, minute = _integer(match["hour"]), 30 if match["half"] else _integer(match["minute"] or match["past"])
    before_day = match.lastgroup == "am" and match[0].endswith("m") and _DIGITS.match(text, match.end() + 1)
    if hour > 24 or (before_day and _date(text, match.end() + 1)):  # the German "12 am 3. Mai" is no time
        return None
    period = _PERIOD.search(text, max(0, start - 3), start) if match["cjk"] else None
    said = period or match
    if said["am"] or said["pm"]:
        hours = [hour % 12 + 12 * bool(said["pm"])]
    else:
        hours = [hour % 24] if hour > 12 or text[start] == "0" else [hour, (hour + 12) % 24]
    span = (period.start() if period else start, match.end())
    readings = [Quantity(*span, 60 * one + minute, "clock") for one in hours]
    if match.lastgroup == "cjk" and not period:  # "3点" is also three points, and "一点" a little
        return Figure(*span, (*readings, Quantity(*span, hour)), firm=match["hour"] != "一")
    return Figure(*span, tuple(readings))


def _amount(original: str, text: str, token: re.Match[str]) -> Figure | None:
    word, start = token[0], token.start()
    if text.startswith("百分之", start):  # the percent sign of the number that follows
        return None
    before = _BEFORE.search(text, max(0, start - _LOOK_BACK), start)
    assert before  # it may be empty
    fraction = _fraction(text, token)
    numeral = fraction or _numeral(text, token)
    if not numeral:
        digits = _DIGITS.match(text, start)  # a version string, a long id or "1,2,3"
        return Figure(start, digits.end(), (), firm=False) if digits else None
    units, end, spelling = _units(text, numeral, before["unit"], spelled=not word.isdecimal())
    if word in words.ARTICLES and end == token.end():
        return None
    value, bare = numeral.values[0], units == (NO_UNIT,)
    is_year = numeral.end - start == 4 and ((word.isdecimal() and len(word) == 4) or word in CJK_DIGITS)
    is_year = is_year and 1000 <= value <= 2100 and numeral.scale == 1 and (bare or spelling == "年")
    after = _AFTER.match(text, end) or _AFTER.match(text, numeral.end)
    hedge = next((name for name in words.HEDGES_BEFORE if before[name]), after.lastgroup if after else None)
    if is_year:
        units, numeral, hedge = (NO_UNIT,), replace(numeral, steps=(1.0,)), None if value % 100 else hedge
    if spelling == "m" and not original[start:end].endswith(" m"):  # metres or millions
        numeral = numeral if original[end - 1] == "m" else _scaled(numeral, end, 1e6)
        units = (*units, ("", 1e6, 0.0)) if original[end - 1] == "m" else (NO_UNIT,)

    span = (before.start("sign") - bool(word.isdecimal() and _BARE_POINT.match(text, start)), end)
    readings = [
        Quantity(*span, sign * number * (1 if kind else factor), kind, (factor if kind else 1.0, offset), step, hedge)
        for number, step in zip(numeral.values, numeral.steps, strict=True)
        for kind, factor, offset in units
        # A change of "-5%" is a fall of 5%.
        for sign in ((1,) if not before["minus"] else (-1,) if kind == "temperature" else (-1, 1))
    ]
    if bare and (fraction or (value < 1 and word in NUMBERS)):
        readings.append(Quantity(*span, 100 * value, "share", step=5.0, hedge=hedge))
    if spelling in _ALSO_CLOCK and value <= 24:
        readings.append(Quantity(*span, 60 * (value % 24), "clock"))
    return Figure(*span, tuple(readings), numeral.scale, _is_firm(text, token, numeral, end, bare), is_year)


def _units(text: str, numeral: _Numeral, prefix: str | None, *, spelled: bool) -> tuple[tuple[Unit, ...], int, str]:
    """Return the units that a numeral may have, where they end, and their spelling."""
    if prefix:
        return SPELLINGS.get(prefix, SPELLINGS["%"]), numeral.end, prefix
    match = _UNIT.match(text, numeral.end)
    # A full stop may only close a scale, as in "Mio. Euro"; "the first day" measures nothing.
    is_ordinal = spelled and text.endswith(tuple(ORDINALS), 0, numeral.end)
    if match and match["unit"] == "an" and numeral.values[0] >= 2:  # French has "un an", but "deux ans"
        match = None
    if match and not is_ordinal and (match[0][0] != "." or text.endswith(_SHORT_SCALES, 0, numeral.end)):
        return SPELLINGS[match["unit"]], match.end(), match["unit"]
    counter = _COUNTER.match(text, numeral.end)
    return (NO_UNIT,), counter.end() if counter else numeral.end, ""


def _is_firm(text: str, token: re.Match[str], numeral: _Numeral, end: int, bare: bool) -> bool:
    word, start = token[0], token.start()
    written = text[start : numeral.end]
    if word.isdecimal():
        if not bare or numeral.scale != 1:
            return not (_HASH.match(text, end - 1) or _CODE_NAME.search(text, max(0, start - 2), start))
        left = max(0, start - _LOOK_BACK)
        around = (*_LIST_NUMBER.finditer(text, left, start + 4), *_SERIAL.finditer(text, left, start + _LOOK_BACK))
        listed = any(one.start() <= start < one.end() for one in around)
        padded = len(word) > 1 and word[0] == "0"
        return not (listed or padded or _LABEL.search(text, left, start) or _IDENTIFIER.match(text, end))
    if word in CJK_DIGITS or word in "十百千半":  # numerals are part of many words, such as 一般, 四川 and 十分
        if text[start - 1 : start] == "第" or text[start:end] in ("十分", "一日", "一天", "一成"):
            return False
        return not bare or (written != "一" and end > numeral.end) or (len(written) > 2 and numeral.values[0] > 10)
    if written in ("a", "an"):  # "$5 a month"
        return False
    return not bare or not (written in words.DOUBTFUL or NUMBERS.get(written) == 0.5)


def _fraction(text: str, token: re.Match[str]) -> _Numeral | None:
    if match := _FRACTION.match(text, token.start()):
        above, below = _integer(match["above"] or match["taken"]), _integer(match["below"] or match["parts"])
        if above < below:
            return _Numeral(match.end(), (_integer(match["whole"]) + above / below,), (0.01,))
    elif token[0] in NUMBERS and (match := _WORD.match(text, token.end())):
        above_word, below_word = NUMBERS[token[0]], words.DENOMINATORS.get(match["word"], 0)
        if above_word < below_word and (token[0] != "a" or text.startswith(" of", match.end())):
            return _Numeral(match.end(), (above_word / below_word,), (0.01,))
    return None


def _numeral(text: str, token: re.Match[str]) -> _Numeral | None:
    """Read digits or words with the scales and smaller numbers that follow: "two hundred and five", "1億2000万"."""
    word = token[0]
    if word in words.LEADING_SCALES:
        first: _Numeral | None = _Numeral(token.start(), (1.0,), (1.0,))
    elif (value := NUMBERS.get(word, _german(word))) is not None:
        article = next((one for one in (" an ", " a ") if value == 0.5 and text.startswith(one, token.end())), " ")
        first = _Numeral(token.end() + len(article) - 1, (value,), (0.1 if value % 1 else 1.0,))
    else:
        first = _digits(text, token.start())
    if not first:
        return None
    if half := _AND_A_HALF.match(text, first.end):
        first = _Numeral(half.end(), (first.values[0] + 0.5,), (0.1,))
    return _continued(text, first, word, sign=text[max(0, token.start() - 2) : token.start()].strip()[-1:])


def _continued(text: str, numeral: _Numeral, previous: str, sign: str) -> _Numeral:
    terms, settled = [numeral.values[0]], numeral
    spelled = not previous.isdecimal()
    for _ in range(_MOST_PARTS):
        match = _WORD.match(text, numeral.end)
        word, joint = (match["word"], match["joint"] or "") if match else ("", "")
        if match and len(joint) < 2 and _is_scale(text, match, previous, sign):
            scale = 1e12 if word == "billion" and previous in ("eine", "un") else SCALES[word]
            kept = [term for term in terms[:-1] if term >= scale]
            terms = [*kept, sum(terms[len(kept) :]) * scale]
            if kept and terms[-1] >= _place(kept[-1]):  # "two hundred and three hundred" are two numbers
                return settled
            numeral = _scaled(numeral, match.end(), scale)
            if kept:
                numeral = _Numeral(match.end(), (sum(terms),), (scale,))
        else:
            if previous in SCALES and previous > "ÿ":
                more = _digits(text, numeral.end)
            elif match and spelled and word in NUMBERS and word not in ("a", "an", "second"):
                joins = joint != " and " or previous in SCALES
                more = _Numeral(match.end(), (NUMBERS[word],), (1.0,)) if joins else None
            else:
                more = None
            room = 20 if previous in ("soixante", "quatre-vingt") else _place(terms[-1])
            if not more or not 1 <= more.values[0] < room:
                break
            settled, terms = numeral, [*terms, more.values[0]]
            numeral, word = _Numeral(more.end, (sum(terms),), (1.0,)), word if previous <= "ÿ" else ""
        previous = word
    return numeral


def _is_scale(text: str, match: re.Match[str], previous: str, sign: str) -> bool:
    word = match["word"]
    if word in ("cent", "cents"):
        return previous in ("cent", "mille") or (previous in words.FRENCH and (previous, word) != ("six", "cents"))
    if word in ("m", "b", "k"):
        unit = _UNIT.match(text, match.end())
        is_money = sign in ("$", "€", "£", "¥") or bool(unit and unit["unit"] in ("$", "€", "eur", "usd"))
        return previous.isdecimal() and (is_money or (word != "m" and not match["joint"]))
    unit = _UNIT.match(text, match.start("word")) if word > "ÿ" else None  # 千克 is a unit
    return word in SCALES and not (unit and previous not in words.LEADING_SCALES)


def _scaled(numeral: _Numeral, end: int, scale: float) -> _Numeral:
    values, steps = (tuple(one * scale for one in many) for many in (numeral.values, numeral.steps))
    return _Numeral(end, values, steps, numeral.scale * scale if scale >= 1000 else 1.0)


def _place(value: float) -> float:
    """Return the value of the last digit that is not zero: 100 for 2300."""
    digits = str(int(value))
    return float(10 ** (len(digits) - len(digits.rstrip("0")))) if value >= 1 and not value % 1 else 1.0


def _digits(text: str, start: int) -> _Numeral | None:
    if match := _CJK_NUMBER.match(text, start):
        whole, decimals = ("".join(str(CJK_DIGITS[digit]) for digit in part or "") for part in match.groups())
        return _Numeral(match.end(), (float(f"{whole}.{decimals}"),), (10.0 ** -len(decimals),))
    if not (match := _DIGITS.match(text, start)) or len(match[0]) > _MOST_DIGITS:
        return None
    written = match[0].replace("，", ",")
    if _BARE_POINT.match(text, start):
        written = "0." + written
    steps: dict[float, float] = {}
    if written.isdecimal() or _GROUPED.fullmatch(written):
        value = float(re.sub(r"\D", "", written))
        steps[value] = _place(value) if value >= 1000 else 1.0  # "27,000" may be rounded
    if (point := max(written.rfind("."), written.rfind(","))) > 0 and not (steps and written.endswith("000")):
        whole, decimals = written[:point], written[point + 1 :]
        if written[point] not in whole and (whole.isdecimal() or _GROUPED.fullmatch(whole)):
            steps[float(re.sub(r"\D", "", whole) + "." + decimals)] = 10.0 ** -len(decimals)
    return _Numeral(match.end(), tuple(steps), tuple(steps.values())) if steps else None


def _german(word: str) -> float | None:
    """Read a compound such as "zweihunderteinundzwanzig"."""
    if not 9 < len(word) < 80 or not _GERMAN_PART.match(word) or "".join(parts := _GERMAN_PART.findall(word)) != word:
        return None
    total = group = 0.0
    for part in parts:
        if part == "tausend":
            total, group = (group or 1) * 1000, 0
        else:
            group = (group or 1) * 100 if part == "hundert" else group + words.GERMAN.get(part, 0)
    return total + group


def _integer(written: str | None) -> int:
    """Read a part of a date or time; 0 if there is none."""
    if not written or written in MONTHS:
        return int(MONTHS.get(written or "", 0))
    tens, ten, ones = "".join(str(CJK_DIGITS.get(one, one)) for one in written).partition("十")
    return 10 * int(tens or 1) + int(ones.replace("十", "") or 0) if ten else int(tens)


def _join(text: str, first: Figure, second: Figure) -> Sequence[Figure]:
    """Merge "1 hour 30 minutes" into one figure, and complete the ends of a range."""
    if not first.readings or not second.readings:
        return first, second
    low, high = first.readings[0], second.readings[0]
    gap = (text, first.end, second.start)
    is_remainder = low.kind == high.kind and low.unit != high.unit and high.in_unit() < low.unit[0]
    if is_remainder and first.firm and low.kind in ("time", "length", "mass") and _AND.fullmatch(*gap):
        total = replace(high, start=first.start, number=low.in_unit(high.unit) + high.number, hedge=low.hedge)
        return [Figure(first.start, second.end, (total,))]
    return _complete_range(text, first, second) if _RANGE.fullmatch(*gap) else (first, second)


def _complete_range(text: str, first: Figure, second: Figure) -> tuple[Figure, Figure]:
    """Give each end of a range the unit, scale, month or century that only the other names."""
    low, high = first.readings[0], second.readings[0]
    if first.is_year:
        if text[first.end : second.start] == "-" and not high.kind and low.number % 100 < high.number < 100:
            year = replace(high, number=low.number // 100 * 100 + high.number)
            second = replace(second, readings=(year,), is_year=True)
        if not high.kind or high.kind == "date" or high.number < low.number:
            return first, second
    if low.kind == "date" and not high.kind and 0 < low.number % 100 < high.number <= 31:
        return first, replace(second, readings=(replace(low, number=low.number // 100 * 100 + high.number),))
    if high.kind == "date" and not low.kind and low.number < high.number % 100:
        return replace(first, readings=(replace(high, number=high.number // 100 * 100 + low.number),)), second
    if high.kind == "clock" and not low.kind and low.number <= 24:
        hours = (low.number % 24, (low.number + 12) % 24)
        return replace(first, readings=tuple(replace(high, number=60 * hour) for hour in hours)), second
    if {low.kind, high.kind} & {"date", "clock"}:
        return first, second
    if first.scale == 1 < second.scale and low.number < high.number / second.scale:
        scale = second.scale
        scaled = tuple(replace(one, number=one.number * scale, step=one.step * scale) for one in first.readings)
        first = replace(first, readings=scaled, scale=scale)
    has_prefix = low.kind and not text[first.start].isdecimal()  # "$5-10"
    if high.kind and not low.kind:
        first = _with_unit(first, high)
    elif has_prefix and not high.kind and not second.is_year and low.number < high.number:
        second = _with_unit(second, low)
    return first, second


def _with_unit(figure: Figure, other: Quantity) -> Figure:
    readings = tuple(replace(one, kind=other.kind, unit=other.unit) for one in figure.readings if not one.kind)
    return replace(figure, readings=readings, is_year=False)
