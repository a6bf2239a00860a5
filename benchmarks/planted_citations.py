"""Test faults whose templates and words no detector is fitted on, each among five sources on one topic.

The five sources describe five things of one kind in the same terms, so only names and numbers tell them apart.
"""
# ruff: noqa: E501

import random
from collections.abc import Iterator
from dataclasses import dataclass

from citetrace.records import Label, LabelledRecord

KINDS = ("swap", "number", "name", "negation", "paraphrase", "conversion")
HARMLESS = ("paraphrase", "conversion")

# A fact as a source states it, in two ways; as a claim puts it; and denied. Then its unit, and the same in another.
_TOPICS = {
    "medicine": [
        ("Adults take {n} of {e} each morning.", "The morning dose of {e} for adults is {n}.", "Adults should take {n} of {e} every morning", "Adults should not take {n} of {e} every morning", "mg", "g", 0.001),
        ("{e} was first synthesised by {p} in {y}.", "In {y}, {p} synthesised {e} for the first time.", "{p} first synthesised {e} in {y}", "{p} did not synthesise {e} in {y}"),
        ("A bottle of {e} syrup holds {n}.", "{e} syrup is sold in bottles of {n}.", "{e} syrup comes in a bottle of {n}", "{e} syrup doesn't come in a bottle of {n}", "ml", "litres", 0.001),
        ("{e} is manufactured at a plant in {t}.", "A plant in {t} manufactures {e}.", "The plant that makes {e} is in {t}", "No plant in {t} makes {e}"),
        ("Trials led by {p} found {e} safe during pregnancy.", "{e} proved safe in pregnancy in trials that {p} led.", "Trials by {p} showed that {e} is safe in pregnancy", "Trials by {p} showed that {e} is unsafe in pregnancy"),
    ],
    "bridge": [
        ("The {e} viaduct has a main span of {n}.", "At {n}, the main span of the {e} viaduct is its longest.", "The main span of the {e} viaduct measures {n}", "The main span of the {e} viaduct does not measure {n}", "metres", "km", 0.001),
        ("The engineer {p} drew up the {e} viaduct in {y}.", "Plans for the {e} viaduct were drawn up in {y} by {p}.", "{p} drew the plans of the {e} viaduct in {y}", "{p} never drew the plans of the {e} viaduct in {y}"),
        ("Granite for the {e} viaduct was quarried near {t}.", "Quarries near {t} supplied granite for the {e} viaduct.", "The granite of the {e} viaduct came from {t}", "None of the granite of the {e} viaduct came from {t}"),
        ("Lorries of up to {n} may cross the {e} viaduct.", "The {e} viaduct admits lorries weighing up to {n}.", "Lorries weighing {n} can cross the {e} viaduct", "Lorries weighing {n} cannot cross the {e} viaduct", "tonnes", "kg", 1000),
        ("Tolls on the {e} viaduct were abolished in {y}.", "Since {y}, when tolls were abolished, the {e} viaduct has been free.", "The {e} viaduct abolished its tolls in {y}", "The {e} viaduct didn't abolish its tolls in {y}"),
    ],
    "company": [
        ("{e} Logistics appointed {p} chief executive in {y}.", "{p} became chief executive of {e} Logistics in {y}.", "In {y} {p} was made chief executive of {e} Logistics", "In {y} {p} was not made chief executive of {e} Logistics"),
        ("{e} Logistics reported revenue of {n} last year.", "Last year's revenue at {e} Logistics reached {n}.", "Revenue at {e} Logistics was {n} last year", "Revenue at {e} Logistics did not reach {n} last year", "million", "billion", 0.001),
        ("The headquarters of {e} Logistics moved to {t}.", "{e} Logistics relocated its headquarters to {t}.", "{e} Logistics has moved its head office to {t}", "{e} Logistics hasn't moved its head office to {t}"),
        ("{e} Logistics refunds damaged parcels within {n}.", "Damaged parcels are refunded by {e} Logistics within {n}.", "{e} Logistics gives a refund for damaged parcels within {n}", "{e} Logistics gives no refund for damaged parcels within {n}", "weeks", "days", 7),
        ("The warehouse of {e} Logistics at {t} opened in {y}.", "{e} Logistics opened a warehouse at {t} in {y}.", "{e} Logistics has had a warehouse at {t} since {y}", "{e} Logistics has not had a warehouse at {t} since {y}"),
    ],
    "observatory": [
        ("The {e} telescope has a mirror {n} across.", "The mirror of the {e} telescope is {n} in diameter.", "The {e} telescope's mirror is {n} wide", "The {e} telescope's mirror isn't {n} wide", "cm", "metres", 0.01),
        ("{p} discovered a comet with the {e} telescope in {y}.", "A comet was found in {y} by {p}, using the {e} telescope.", "Using the {e} telescope, {p} spotted a comet in {y}", "Using the {e} telescope, {p} failed to spot a comet in {y}"),
        ("The {e} telescope stands on a ridge above {t}.", "A ridge above {t} is home to the {e} telescope.", "The {e} telescope sits above {t}", "The {e} telescope does not sit above {t}"),
        ("Each exposure of the {e} telescope lasts {n}.", "The {e} telescope takes exposures of {n}.", "An exposure with the {e} telescope takes {n}", "An exposure with the {e} telescope never takes {n}", "minutes", "seconds", 60),
        ("Funding for the {e} telescope came from the banker {p}.", "The banker {p} funded the {e} telescope.", "The {e} telescope was paid for by the banker {p}", "The {e} telescope was not paid for by the banker {p}"),
    ],
}  # fmt: skip
_SYLLABLES = [
    "bra",
    "cor",
    "del",
    "fen",
    "gal",
    "hur",
    "jas",
    "kel",
    "lom",
    "mir",
    "nov",
    "pel",
    "ras",
    "tor",
    "vek",
    "zan",
]
_SETS, _SOURCES, _FACTS = 40, 5, 4
_PER_SET = ("swap", "number", "name", "negation", "paraphrase", "paraphrase", "conversion", "conversion")


@dataclass(frozen=True)
class Item:
    kind: str
    record: LabelledRecord
    right_source: str


def items() -> Iterator[Item]:
    """400 of them: 60 of each fault, and 160 harmless."""
    for number in range(_SETS):
        chance = random.Random(number)
        topic = list(_TOPICS)[number % len(_TOPICS)]
        facts, sources = [], []
        for source in range(1, _SOURCES + 1):
            thing, sentences = _name(chance), []
            for template in chance.sample(_TOPICS[topic], _FACTS):
                values = {"e": thing, "p": f"{_name(chance)} {_name(chance)}", "t": _name(chance)}
                values |= {"y": chance.randint(1890, 2015), "amount": chance.randint(3, 90) * 5}
                sentences.append(_fill(chance.choice(template[:2]), template, values))
                facts.append((str(source), template, values))
            sources.append(" ".join(sentences))
        for kind in (*_PER_SET, *(_PER_SET[:2] if number % 2 else _PER_SET[2:4])):
            needs = {"number": ("{n}", "{y}"), "name": ("{p}", "{t}"), "conversion": ("{n}",)}.get(kind, ("",))
            source, template, values = chance.choice([f for f in facts if any(slot in f[1][2] for slot in needs)])
            others = [str(other) for other in range(1, _SOURCES + 1) if str(other) != source]
            cited = chance.choice(others) if kind == "swap" else source
            answer = f"{_claim(kind, template, values, chance)} [{cited}]."
            yield Item(kind, LabelledRecord(sources=sources, answer=answer, group=f"{topic} {number}"), source)


def labelled(item: Item) -> LabelledRecord:
    end = len(item.record.answer) - len("].")
    support = "full" if item.kind in HARMLESS else "none"
    label = Label(start=end - 1, end=end, source=item.record.answer[end - 1], support=support)
    return item.record.model_copy(update={"labels": [label]})


def _name(chance: random.Random) -> str:
    return "".join(chance.sample(_SYLLABLES, 3)).title()


def _fill(wording: str, template: tuple, values: dict, *, converted: bool = False) -> str:
    unit, other_unit, factor = template[4:] or ("", "", 1)
    amount = f"{values['amount'] * factor:,g} {other_unit}" if converted else f"{values['amount']} {unit}"
    return wording.format(n=amount, **values)


def _claim(kind: str, template: tuple, values: dict, chance: random.Random) -> str:
    if kind == "number":
        values = values | {"y": values["y"] + chance.choice([-20, -3, 1, 9])}
        values["amount"] = chance.choice([values["amount"] * 10, values["amount"] + 5, values["amount"] // 5])
    if kind == "name":
        values = values | {"p": f"{_name(chance)} {_name(chance)}", "t": _name(chance)}
    return _fill(template[3 if kind == "negation" else 2], template, values, converted=kind == "conversion")
