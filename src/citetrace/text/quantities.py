"""Find English numbers, amounts, dates and times, in a form in which "0.1 g" equals "100 mg".

The conflict signals of stored detectors depend on exactly these readings; `numbers` has the verifier's fuller parser.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen"}

# A trailing + stands for an optional plural.
_FACTORS: dict[str, dict[str, float]] = {
    "mass": {
        "ng, nanogram+": 1e-9,
        "mcg, µg, μg, microgram+": 1e-6,
        "mg, milligram+": 1e-3,
        "g, gram+": 1,
        "kg, kilo+, kilogram+": 1e3,
        "tonne+, ton+": 1e6,
        "oz, ounce+": 28.3495,
        "lb+, pound+": 453.592,
    },
    "length": {
        "nm, nanometre+, nanometer+": 1e-9,
        "mm, millimetre+, millimeter+": 1e-3,
        "cm, centimetre+, centimeter+": 1e-2,
        "m, metre+, meter+": 1,
        "km, kilometre+, kilometer+": 1e3,
        "inch, inches": 0.0254,
        "ft, foot, feet": 0.3048,
        "yard+": 0.9144,
        "mi, mile+": 1609.344,
    },
    "area": {"square metre+, square meter+, m²": 1, "square feet, sq ft": 0.0929, "acre+": 4046.86, "hectare+, ha": 1e4}
    | {"square kilometre+, square kilometer+, km²": 1e6, "square mile+": 2.59e6},
    "volume": {
        "ml, millilitre+, milliliter+": 1e-3,
        "l, litre+, liter+": 1,
        "tsp, teaspoon+": 0.00493,
        "tbsp, tablespoon+": 0.01479,
        "cup+": 0.2366,
        "pint+": 0.473,
        "gallon+": 3.785,
    },
    "time": {
        "ms, millisecond+": 1e-3,
        "sec+, second+": 1,
        "min+, minute+": 60,
        "h, hr+, hour+": 3600,
        "day+": 86_400,
        "week+": 604_800,
        "month+": 2_629_800,
        "yr+, year+": 31_557_600,
        "decade+": 315_576_000,
    },
    "speed": {"km/h, kph, kilometres per hour, kilometers per hour": 1, "mph, miles per hour": 1.609, "knot+": 1.852},
    "power": {"watt+, w": 1, "kw, kilowatt+": 1e3, "mw, megawatt+": 1e6, "gw, gigawatt+": 1e9, "hp, horsepower": 745.7},
    "energy": {"kwh": 1, "mwh": 1e3, "gwh": 1e6},
    "frequency": {"hz, hertz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "data": {"kb, kilobyte+": 1e3, "mb, megabyte+": 1e6, "gb, gigabyte+": 1e9, "tb, terabyte+": 1e12},
    "share": {"%, percent, per cent": 1},
    "dollars": {"dollar+, usd": 1, "cent+": 0.01},
    "euros": {"euro+, eur": 1},
}

UNITS: dict[str, tuple[str, float, float]] = {
    spelling.removesuffix("+") + plural: (kind, factor, 0.0)
    for kind, factors in _FACTORS.items()
    for spellings, factor in factors.items()
    for spelling in spellings.split(", ")
    for plural in ("", "s" * spelling.endswith("+"))
}
for _degree in ("°", "° ", "º", "degrees ", "degree "):
    UNITS |= {_degree + name: ("temperature", 1.0, 0.0) for name in ("c", "celsius", "centigrade")}
    UNITS |= {_degree + name: ("temperature", 5 / 9, -160 / 9) for name in ("f", "fahrenheit")}


def numbered(words: str, start: int, step: int = 1) -> dict[str, float]:
    """Number the words in order; a slash joins spellings of the same value."""
    return {word: start + n * step for n, group in enumerate(words.split()) for word in group.split("/")}


_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"

ORDINALS = numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
ENGLISH = numbered(_SMALL, 0) | numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
ENGLISH |= ORDINALS
_ALONE = {"once": 1, "twice": 2, "thrice": 3, "half": 0.5}
_SCALES = {"dozen": 12, "hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9, "trillion": 1e12}
_SHORT_SCALES = {"k": 1e3, "m": 1e6}
_CALENDAR = {name: ("month", n) for n, month in enumerate(_MONTHS.split(), start=1) for name in (month, month[:3])}
_CALENDAR |= {"Sept": ("month", 9)} | {name: ("weekday", n) for n, name in enumerate(_WEEKDAYS.split())}
_FRACTIONS = {"¼": 0.25, "½": 0.5, "¾": 0.75}

_WORD, _SCALE = "|".join(ENGLISH), "|".join(_SCALES)
_UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
_QUANTITY = re.compile(
    rf"""(?<![a-z\d])(?:
      (?P<year>\d{{4}})-(?P<month>[01]\d)-(?P<day>[0-3]\d)(?!\d)
    | (?P<hour>[0-2]?\d)(?::(?P<minute>[0-5]?\d)(?!\d)|(?=[ ]?[ap]\.?m\b))(?:[ ]?(?P<noon>[ap])\.?m\b)?
    | (?P<calendar>(?-i:{"|".join(_CALENDAR)}))s?\b
    | (?P<currency>[{"".join(CURRENCIES)}][ ]?)?
      (?: (?P<above>[1-9])/(?P<below>[2-9])(?![\d/]) | (?P<fraction>[¼½¾])
        | (?P<alone>{"|".join(_ALONE)})\b(?:[ ]an?\b)?
        | (?P<minus>(?<![^\s(])[-−])?(?P<digits>\d{{1,15}}(?:,\d{{3}}(?!\d)){{0,5}}(?:\.\d{{1,15}})?)(?:st|nd|rd|th)?
        | (?P<words>(?:{_WORD}|a(?=[ ](?:{_SCALE})))\b(?:[ -](?:(?:{_SCALE})[ ](?:and[ ])?)?(?:{_WORD})\b){{0,4}}))
      (?:[ -]?(?P<scale>{_SCALE})\b|(?(currency)(?P<short>[km])\b|(?!)))?
      (?:[ \u00a0-]?(?P<unit>{_UNIT})(?![a-z]))?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?:\b(?:(?P<floor>over|more than|above|at least|exceed\w*|upwards of)|(?P<ceiling>under|less than|fewer than"
    r"|below|up to|nearly|almost)|about|around|roughly|approximately|some|close to|estimated)\s|~)\s?$",
    re.IGNORECASE,
)
_SPAN_OF = re.compile(r"\s?(?:[-–—]|to|and|or)\s?")
_HEDGED_ERROR = 0.12
_CONVERTED_ERROR = 0.03
_BOUND_RATIO = 1.5


@dataclass(frozen=True)
class Quantity:
    """A number in a text, with its unit, precision and hedge."""

    start: int
    end: int
    number: float  # as written
    kind: str = ""  # what it measures, where that is known
    unit: tuple[float, float] = (1.0, 0.0)  # the factor and offset that lead to its kind's base unit
    step: float = 0.0  # the value of its last written digit
    hedge: str | None = None

    def in_unit(self, unit: tuple[float, float] = (1.0, 0.0)) -> float:
        """Convert to another unit of the same kind, by default the base unit."""
        return (self.number * self.unit[0] + self.unit[1] - unit[1]) / unit[0]

    def agrees_with(self, stated: "Quantity") -> bool:
        """Tell whether this is a fair way to give `stated`: converted, rounded or hedged."""
        if self.kind != stated.kind:
            is_calendar = "weekday" in (self.kind, stated.kind) or stated.kind == "month"
            return not (self.kind and stated.kind) and not is_calendar and self._covers(stated.number, 0)
        converted = stated.in_unit(self.unit)
        ratio = math.log10(stated.unit[0] / self.unit[0])
        return self._covers(converted, 0 if math.isclose(ratio, round(ratio), abs_tol=1e-9) else _CONVERTED_ERROR)

    def _covers(self, value: float, error: float) -> bool:
        if self.hedge == "floor" and self.number <= value <= self.number * _BOUND_RATIO:
            return True
        if self.hedge == "ceiling" and self.number / _BOUND_RATIO <= value <= self.number:
            return True
        is_year = not self.kind and 1000 <= self.number <= 2100 and self.number % 100
        error = _HEDGED_ERROR if self.hedge and not is_year else error
        rounding = min(self.step / 2, abs(self.number) * 0.05) * 0.999
        return abs(value - self.number) <= max(rounding, abs(self.number) * (error + 1e-9))


def find_quantities(text: str) -> list[Quantity]:
    """Find the quantities in order. Each part of a date is one of its own."""
    found = [quantity for match in _QUANTITY.finditer(text) for quantity in _read(match)]
    for index, (first, second) in enumerate(pairwise(found)):  # in "5 to 10 mg", the unit belongs to both
        between = _SPAN_OF.fullmatch(text, first.end, second.start)
        if between and not first.kind and second.kind not in ("month", "weekday", "clock"):
            found[index] = Quantity(first.start, first.end, first.number, second.kind, second.unit, first.step)
    return found


def _read(match: re.Match[str]) -> Iterator[Quantity]:
    if match["year"]:
        for part in ("year", "month", "day"):
            yield Quantity(*match.span(part), int(match[part]), "month" if part == "month" else "")
    elif match["hour"]:
        # Whether "5:30" is in the morning is seldom said, so the clock has twelve hours.
        yield Quantity(*match.span(), int(match["hour"]) % 12 + int(match["minute"] or 0) / 60, "clock")
    elif match["calendar"]:
        if match["calendar"] != "May" or match.start() or match.string[match.end() :].lstrip()[:1].isdigit():
            kind, number = _CALENDAR[match["calendar"]]
            yield Quantity(*match.span(), number, kind)
    else:
        scale = _SCALES.get((match["scale"] or "").casefold()) or _SHORT_SCALES.get((match["short"] or "").lower(), 1)
        kind, *unit = UNITS.get((match["unit"] or "").lower(), ("", 1.0, 0.0))
        if match["currency"]:
            kind, unit = CURRENCIES[match["currency"].strip()], [1.0, 0.0]
        step = 10.0 ** -len((match["digits"] or "").partition(".")[2]) * scale
        hedge = _HEDGE.search(match.string, max(0, match.start() - 16), match.start())
        how = hedge and (hedge.lastgroup or "near")
        yield Quantity(*match.span(), _number(match) * scale, kind, (unit[0], unit[1]), step, how)


def _number(match: re.Match[str]) -> float:
    if match["digits"]:
        return float(match["digits"].replace(",", "")) * (-1 if match["minus"] else 1)
    if match["above"]:
        return int(match["above"]) / int(match["below"])
    if not match["words"]:
        return _FRACTIONS.get(match["fraction"]) or _ALONE.get(match["alone"].casefold(), 1)
    total = group = 0.0
    for word in re.split("[ -]", match["words"].casefold()):
        if word in _SCALES and _SCALES[word] >= 1000:
            total, group = total + group * _SCALES[word], 0
        else:
            group = group * _SCALES[word] if word in _SCALES else group + ENGLISH.get(word, word == "a")
    return total + group
