import random
import time

import numpy as np
import pytest

from citetrace.check.scorers.signals.numbers import NUMBER_SUMMARIES, NumberMatch, compare_numbers, number_summaries

# A claim, then a passage; every number of the claim has the status.
CASES = {
    "stated": """
        27,350 people | 27.350 Menschen
        27.350 | 27 350 habitants
        27.35 kg | 27.350 kg
        1.5 litres | 1,5 Liter
        €1,234.56 | 1.234,56 €
        $1.2M | 1,2 Mio. US-Dollar
        EUR 3 billion | 3 milliards d'euros
        3 Mrd. Euro | 3 M€ et 3 Md€
        5 million dollars | 5 millones de dólares
        1.2M users | 1.2 million users
        １２３円 | ¥123
        25 days | fünfundzwanzig Tage
        342 | dreihundertzweiundvierzig
        97 ans | quatre-vingt-dix-sept ans
        71 | soixante et onze
        250 euros | deux cent cinquante euros
        235 días | doscientos treinta y cinco días
        205 | two hundred and five
        200 or 300 | between two hundred and three hundred
        50 cents | fifty cents
        三百五十人 | 350 people
        一百零五个 | 105
        十二个月 | 12 Monate
        三点五公里 | 3.5 km
        3万5000人 | 35,000
        1億2000万円 | 120,000,000 yen
        百分之三十 | 30 por ciento
        五千克 | 5 kg
        2.5 hours | 两个半小时
        3 March 2021 | am 3. März 2021
        March 3rd, 2021 | 2021-03-03
        4 de julio de 1976 | 1976年7月4日
        le 1er août 2020 | 01.08.2020
        12/25/2020 | 二〇二〇年十二月二十五日
        in 2021 | 2021年3月
        March 2021 | 3 March 2021
        3 March 2021 | In 2021 it opened on March 3
        4 May | 4-6 May 2020
        3 pm | 15:00
        2:30 p.m. | 14.30 Uhr
        14h30 | 午後2時半
        下午三点 | à 15 h
        9-11 am | 09:00 to 11:00
        5–10 mg | von 5 bis 10 Milligramm
        $5-10 million | between 5 million dollars and 10 million dollars
        2019–21 | from 2019 to 2021
        fell 5% | a change of -5%
        75% | three quarters of them
        0.5 mg | take .5 mg
        5 may be enough | 5 tablets
        in 2020 | Er kam 2020 an
        GPT 4 | GPT-4
        two thirds | 三分之二""",
    "converted": """
        0.1 g | 100 mg
        3k | 3,000
        1.2 million | 120万
        3.5亿 | 350 Millionen
        2 mil millones | 2,000,000,000
        27,000 | 27.350
        $1.2M | $1,234,567
        about 100 | 93
        约100人 | 93
        mehr als 100 km | 120 km
        two weeks | 14 jours
        1.5 hours | 1 hour 30 minutes
        30 minutes | half an hour
        68 °F | 20 °C
        30% | 3割""",
    "derived": """
        55 staff | 40 nurses and 15 doctors
        $25 more | from $40 to $65
        up 25% | from 80 to 100
        33% | 20 of 60 patients
        $36 | 3 tickets at $12 each
        30 people | 20% of 150 people
        70 mg | 10 mg daily for 7 days
        1.5 kg | 1 kg and then 500 g
        28.554 Stück | 27.350 und 1.204
        12 years | from 1998 to 2010
        in 1995 | founded in 1990 and sold 5 years later
        8 hours | 9 am to 5 pm""",
    "other_unit": """
        5 mg | 5 g
        5 mg | 5 patients took 5 g
        5–10 mg | 5–10 g
        30 days | 30 Wochen
        $5 million | $5 billion
        3万 | 3亿
        $20 | 20 €
        eine Billion | one billion""",
    "missing": """
        56 staff | 40 nurses and 15 doctors
        55 kg | 40 kg and 15 km
        in 2020 | in 2021
        in 2000 | in 2003
        about 2,000 people | in 2019
        more than 100 | 95
        $5 | $5,000
        5 mg | take .5 mg
        5 °C | -5 °C
        3 am | 15:00
        3 March 2020 | 3 March 2019 and 5 May 2020
        4 March | 3 March
        三个人 | 四个人
        ein Jahr | zwei Jahre""",
}


@pytest.mark.parametrize(
    ("status", "case"), [(status, line.strip()) for status, lines in CASES.items() for line in lines.splitlines()[1:]]
)
def test_status(status, case):
    assert {match.status for match in compare_numbers(*case.split(" | "))} == {status}


@pytest.mark.parametrize(
    "claim",
    [
        "1. Open it\n2) Close it (3) [4]",
        "Use v2.1, version 3.11 or 1.2.3 on 10.0.0.1",
        "COVID-19, A320, ticket #4521, ISO 9001, 550e8400-e29b and 555-123-4567",
        "One of them may be first, once a day",
        "Ein Mann, une femme y un niño",
        "一般来说,四川十分统一,万一",
    ],
)
def test_labels_and_ordinary_words_are_not_numbers(claim):
    assert compare_numbers(claim, "") == []


def test_matches_have_spans_and_wording():
    claim = "İ: 55 staff got €1.5M in 7 days, or 9."
    matches = compare_numbers(claim, "40 nurses and 15 doctors got 1,5 Mio. Euro.", "What happened in 7 days?")
    assert [(claim[one.start : one.end], one.status, one.stated_as) for one in matches] == [
        ("55", "derived", "40 + 15"),
        ("€1.5M", "stated", "1,5 Mio. Euro"),
        ("7 days", "asked", "7 days"),
        ("9", "missing", None),
    ]


def test_an_operand_may_come_from_the_question():
    assert compare_numbers("$48", "A ticket is $12.", "What do 4 cost?") == [NumberMatch(0, 3, "derived", "4 × $12")]


def test_summaries():
    assert number_summaries([]).tolist() == [0] * len(NUMBER_SUMMARIES)
    values = number_summaries(compare_numbers("5 mg, 7 days", "5 g, 7 days"))
    assert values.dtype == np.float32
    assert {name: value for name, value in zip(NUMBER_SUMMARIES, values, strict=True) if value} == pytest.approx(
        {"count": 2 / 3, "stated_share": 0.5, "other_unit_share": 0.5, "any_unsupported": 1}
    )


def test_an_amount_is_the_same_in_every_notation():
    rng = random.Random(0)
    marks = [(",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", "."), ("", ".")]

    def write(value, decimals):
        group, point = rng.choice(marks)
        figure = f"{value:,.{decimals}f}".translate({ord(","): group, ord("."): point})
        return rng.choice(["€{}", "{} €", "EUR {}", "{} euros", "{}ユーロ", "{}欧元"]).format(figure)

    for _ in range(500):
        value, decimals = 10 ** rng.uniform(1, 9), rng.randrange(3)
        claim = write(value, decimals)
        assert [one.status for one in compare_numbers(claim, write(value, decimals))] == ["stated"], claim
        assert [one.status for one in compare_numbers(claim, write(value * 1.7, decimals))] == ["missing"], claim


@pytest.mark.parametrize("form", ["{}", "{}%"])
def test_chance_derivations_are_rare(form):
    rng = random.Random(0)
    statuses = []
    for _ in range(400):
        passage = "; ".join(f"{round(10 ** rng.uniform(0.5, 3))} cases" for _ in range(rng.randint(2, 12)))
        statuses += [one.status for one in compare_numbers(form.format(rng.randint(2, 99)), passage)]
    assert statuses.count("derived") < 0.06 * len(statuses)


def test_any_text_backs_its_own_numbers():
    rng = random.Random(0)
    pieces = [
        *"0123456789 .,:/-$%一二十百千万亿零点時分年月日半之½²٣",
        "分之",
        "00",
        " ",
        "two ",
        "mil ",
        "May ",
        "m",
        " kg",
    ]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 14)))
        matches = compare_numbers(text, text)
        assert all(one.status == "stated" and 0 <= one.start < one.end <= len(text) for one in matches), text
        compare_numbers("37%, 41 kg, 3 May", text, text)


@pytest.mark.parametrize(
    "piece", ["1 ", "1", "1.", "1,", "111 ", "one ", "million ", "九", "1兆", "十", "ein", "May 1 "]
)
def test_hostile_input_takes_little_time(piece):
    started = time.process_time()
    compare_numbers("7 " + piece * 5000, piece * 5000, piece * 5000)
    assert time.process_time() - started < 3
