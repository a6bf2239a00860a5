"""Units of measure by their spellings in lower case: what each measures, and its factor and offset to a base unit."""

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
