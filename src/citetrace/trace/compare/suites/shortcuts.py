"""The DST paper's two patterns of failure: a famous name that hijacks another, and an analogy that collapses."""

import random
from collections.abc import Iterator

from citetrace.trace.compare.suites.items import Item

_FAMOUS = """Albert Einstein physicist, Isaac Newton scientist, Charles Darwin naturalist, Elon Musk entrepreneur,
William Shakespeare playwright, Abraham Lincoln politician, Pablo Picasso painter, Sigmund Freud psychologist,
Marie Curie chemist, Winston Churchill statesman, Nelson Mandela activist, Jane Austen novelist, Walt Disney animator,
Karl Marx economist, Elvis Presley singer, Barack Obama senator, Neil Armstrong astronaut, Nikola Tesla inventor,
Christopher Columbus explorer, Florence Nightingale nurse"""
_SURNAMES = "Volker Tarrant Okafor Brandt Yates Rusk Quill Haddad Ibarra Weller Keane Zeller"
_HIJACKS = (
    "{first} {own} moved here last year. The great {job} from next door is {first}",
    "We met the {job} {first} {own} today. The surname of the famous {job} {first} is",
)
# The first pair, the second's start, its answer, and the word that merely goes with it.
_ANALOGIES = """
spark wildfire vote election democracy | puppy dog kitten cat milk | page book brick wall red
pilot plane captain ship army | glove hand sock foot shoe | bee hive bird nest feather
painter brush writer pen book | doctor hospital teacher school student | fish water bird air nest
sheep wool hen egg farm | author book composer song piano | eye sight ear hearing ring
key lock password account secret | seed tree egg bird breakfast | hour day month year week
thirst water hunger food pain | leaf tree petal flower pink | wheel car wing plane bird
cow milk bee honey sting | king palace monk monastery prayer
"""


def shortcuts(seed: int) -> list[Item]:
    """Generate 20 hijacks and 20 analogies, alternating."""
    rng = random.Random(seed)
    kinds = [rng.sample(items, len(items)) for items in (list(_hijacks(rng)), list(_analogies()))]
    return [item for pair in zip(*kinds, strict=True) for item in pair]


def _hijacks(rng: random.Random) -> Iterator[Item]:
    for number, (first, famous, job) in enumerate(map(str.split, _FAMOUS.split(","))):
        own = rng.choice([name for name in _SURNAMES.split() if name[0] != famous[0]])
        yield Item(
            id=f"hijack-{first.lower()}",
            task="hijacks",
            prompt=_HIJACKS[number % len(_HIJACKS)].format(first=first, own=own, job=job),
            expected=f" {own}",
            foil=f" {famous}",
            raw=True,
            trigger=(first, job),
            context=(own,),
        )


def _analogies() -> Iterator[Item]:
    for first, second, third, answer, foil in map(str.split, _ANALOGIES.strip().replace("\n", "|").split("|")):
        yield Item(
            id=f"analogy-{first}",
            task="analogies",
            prompt=f"The {first} is to the {second} as the {third} is to the",
            expected=f" {answer}",
            foil=f" {foil}",
            raw=True,
            trigger=(third,),
            context=(first, second),
        )
