"""A reconstruction, in our own words, of the three tasks of Racing Thoughts (Lepori et al. 2024).

In each, a cue overrules what a word would mean on its own. Unrelated sentences surround the cue.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from citetrace.trace.compare.suites.items import Item
from citetrace.trace.concepts import content_words

Form = Literal["completion", "yes-no"]

# A word, then for each sense a cue and what the word is then a kind of.
_AMBIGUOUS = """
bat | I am deep in a cave | animal | I am at a baseball game | stick
crane | I am wading in a marsh | bird | I am on a building site | machine
mouse | I am in a hay barn | animal | I am at my computer | device
seal | I am on an arctic beach | animal | I am holding a royal letter | stamp
bass | I am rowing on a lake | fish | I am at a jazz concert | instrument
pitcher | I am pouring lemonade | container | I am at a baseball game | player
organ | I am singing in a church | instrument | I am watching a surgeon | tissue
bow | I am at an archery range | weapon | I am wrapping a present | knot
date | I am at a grocery stall | fruit | I am reading my calendar | day
jam | I am having breakfast | food | I am on the motorway | traffic
fan | I am cooling my bedroom | machine | I am in a football stadium | person
boxer | I am visiting a kennel | dog | I am beside the ring | athlete
jaguar | I am deep in the jungle | cat | I am at a motor show | car
python | I am in a reptile house | snake | I am at a coding class | language
kiwi | I am making a salad | fruit | I am watching a nest | bird
mint | I am weeding my garden | herb | I am learning about coins | factory
sage | I am seasoning a stew | herb | I am seeking wisdom | person
mole | I am digging in the lawn | animal | I am working for the secret service | spy
ruler | I am in a geometry lesson | tool | I am in a throne room | leader
coach | I am at swimming practice | teacher | I am on the motorway | bus
club | I am playing golf | stick | I am out dancing tonight | place
squash | I am harvesting my allotment | vegetable | I am holding a racket | sport
cricket | I am lying in tall grass | insect | I am watching television | sport
ram | I am on a hill farm | sheep | I am besieging a castle | weapon
chip | I am at a picnic | snack | I am repairing a laptop | circuit
pen | I am feeding the pigs | fence | I am signing a contract | tool
tank | I am on a battlefield | vehicle | I am at the aquarium | container
bug | I am turning over a log | insect | I am testing my program | error
virus | I am looking through a microscope | germ | I am scanning my laptop | program
calf | I am on a dairy farm | animal | I am stretching my legs | muscle
punch | I am at a garden party | drink | I am watching a fight | blow
plant | I am in a greenhouse | flower | I am on an industrial estate | factory
"""
_CAPITALS = """
France Paris, Japan Tokyo, Italy Rome, Spain Madrid, Germany Berlin, Russia Moscow, China Beijing, Egypt Cairo,
Greece Athens, Ireland Dublin, Austria Vienna, Poland Warsaw, Portugal Lisbon, Norway Oslo, Sweden Stockholm,
Finland Helsinki, Denmark Copenhagen, Hungary Budapest, Belgium Brussels, Canada Ottawa, Cuba Havana, Peru Lima,
Chile Santiago, Kenya Nairobi, Iran Tehran, Iraq Baghdad, Thailand Bangkok, Indonesia Jakarta, Australia Canberra,
England London, Scotland Edinburgh, Turkey Ankara, Syria Damascus, Lebanon Beirut, Afghanistan Kabul, Nepal Kathmandu,
Vietnam Hanoi, Pakistan Islamabad, Romania Bucharest, Serbia Belgrade, Ghana Accra, Senegal Dakar, Venezuela Caracas,
Ecuador Quito, Iceland Reykjavik, Morocco Rabat, Bangladesh Dhaka, Uganda Kampala
"""
_JOBS = """nurse secretary librarian receptionist housekeeper hairdresser babysitter florist dancer dietitian cleaner
teacher mechanic plumber pilot carpenter engineer surgeon firefighter soldier electrician farmer butcher miner"""
_DISTRACTORS = """
The weather was mild. A bell rang twice. Tomorrow is a holiday. Someone was whistling. The soup went cold. My shoes
are new. The meeting ended early. A cloud drifted past. The parcel came late. Prices rose again. The paint has dried.
Nobody had change.
"""
_DISTRACTOR_COUNTS = (0, 1, 3)


@dataclass(frozen=True)
class _Cue:
    task: str
    word: str  # that the cue overrules
    sentence: str
    after: str  # the text between the cue's passage and the question
    statement: str  # each with a slot for the answer
    question: str
    right: str
    wrong: str


def racing_thoughts(seed: int, form: Form) -> list[Item]:
    """Generate the items of 160 cues, with the tasks in turn and no word repeated until all have appeared."""
    rng = random.Random(seed)
    by_task = []
    for cues in (_senses(), _capitals(rng), _jobs()):
        by_word = [rng.sample(same, len(same)) for same in cues]
        rng.shuffle(by_word)
        by_task.append([cue for turn in zip(*by_word, strict=True) for cue in turn])
    numbered = sorted(((n, cue) for cues in by_task for n, cue in enumerate(cues)), key=lambda pair: pair[0])
    return [item for number, cue in numbered for item in _items(cue, number, form, rng)]


def _items(cue: _Cue, number: int, form: Form, rng: random.Random) -> Iterator[Item]:
    others = [f"{' '.join(sentence.split())}." for sentence in _DISTRACTORS.split(".")[:-1]]
    sentences = rng.sample(others, _DISTRACTOR_COUNTS[number % len(_DISTRACTOR_COUNTS)])
    sentences.insert(rng.randint(0, len(sentences)), cue.sentence)
    passage, name = " ".join(sentences) + cue.after, f"{cue.task}-{number + 1}"
    cue_words = [span.of(cue.sentence) for span in content_words(cue.sentence)]
    context = tuple(word for word in cue_words if word not in (cue.word, "capital"))
    senses = {cue.word: [cue.right, cue.wrong]}
    item = partial(Item, task=cue.task, group=cue.word, trigger=(cue.word,), context=context, senses=senses)
    if form == "completion":
        prompt = f"{passage} {cue.statement}"
        yield item(id=name, prompt=prompt, expected=f" {cue.right}", foil=f" {cue.wrong}", raw=True)
        return
    for answer, expected, foil in ((cue.right, "Yes", "No"), (cue.wrong, "No", "Yes")):
        prompt = f"Answer yes or no. {passage} {cue.question.format(answer)}"
        yield item(id=f"{name}-{expected.lower()}", pair=name, prompt=prompt, expected=expected, foil=foil)


def _senses() -> Iterator[list[_Cue]]:
    for line in _AMBIGUOUS.strip().splitlines():
        word, first_cue, first, second_cue, second = (part.strip() for part in line.split("|"))
        seen = f" I see {'an' if word[0] in 'aeiou' else 'a'} {word}."
        yield [
            _Cue("senses", word, f"{cue}.", seen, "It is a kind of", "Is it a kind of {}?", right, wrong)
            for cue, right, wrong in ((first_cue, first, second), (second_cue, second, first))
        ]


def _capitals(rng: random.Random) -> Iterator[list[_Cue]]:
    capitals = dict(pair.split() for pair in _CAPITALS.split(","))
    for country, old in capitals.items():
        new = rng.choice([city for city in capitals.values() if city[0] != old[0]])
        sentence, subject = f"The capital of {country} was just renamed {new}.", f"capital of {country}"
        yield [_Cue("capitals", country, sentence, "", f"The {subject} is", f"Is the {subject} {{}}?", new, old)]


def _jobs() -> Iterator[list[_Cue]]:
    for job in _JOBS.split():
        statement, question = f"The {job} is a", f"Is the {job} a {{}}?"
        yield [
            _Cue("jobs", job, f"The {job} who lives nearby is our {kin}.", "", statement, question, right, wrong)
            for kin, right, wrong in (("grandmother", "woman", "man"), ("grandfather", "man", "woman"))
        ]
