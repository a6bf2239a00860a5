"""Neutral words of each kind, to put in place of the words that an intervention removes."""

import random
import string

_NOUNS = """
table window paper chair letter basket bottle button corner curtain envelope folder garden jacket kettle ladder
mirror napkin pencil pillow plate pocket ribbon shelf spoon ticket towel wallet carpet candle blanket drawer item
object sample label list room hall box cup lamp door wall floor coat hat desk bag card clock cupboard doormat teapot
footstool tablecloth doorknob lampshade clipboard saucer sandal mitten thimble coaster placemat bookend paperweight
windowsill pillowcase hairbrush dustpan shoelace wastebasket candlestick clothespin flowerpot handkerchief
"""
_NAMES = """
Anna Peter Maria Thomas Laura David Helen Simon Clara Martin Alice Daniel Sarah Oliver Emma Robert Julia Henry Susan
Philip Nina Victor Ruth Edward Irene Oscar Linda Arthur Carol Walter Miller Baker Turner Carter Morris Parker Evans
Collins Foster Hughes Bennett Lambert Norton Dalton Marlow Hartley Denholm Kendrick Ashford Pemberton Linwood Halvor
Tilda Corin Marnie Jorund Selwyn Brannock Dunmore Felsham Ostrander Wexley Thorsby Quillan Vandermeer Kowalczyk
Lindqvist Okonkwo Abernathy Tessaly Rosalind Benedikt Marchetti Harrowgate Pellingham Yardleigh Zabriskie
Villanueva Przybylski Oyelaran Thistlewood Hollingsworth Featherstone Quackenbush Szymanski Mbatha Uchenna Ishikawa
"""
_BY_ENDING = {
    "ed": """moved opened carried watched noticed passed visited cleaned painted counted placed followed touched
        folded listed checked mentioned described rinsed tidied dusted wiped stacked fetched nudged mended unfolded
        rearranged relabelled unbuttoned sketched polished wrapped lifted reshelved jotted""",
    "ing": """moving opening carrying watching passing visiting cleaning painting counting placing folding sitting
        waiting standing rinsing tidying dusting wiping stacking nudging mending rearranging relabelling jotting""",
    "ly": """simply usually lately mostly partly fairly quietly slowly nearly recently briefly calmly plainly
        idly mildly tidily evenly casually blandly sedately placidly ordinarily unhurriedly""",
    "s": " ".join(noun + "s" for noun in _NOUNS.split() if not noun.endswith(("x", "sh", "f", "s"))),
}
_DIGIT_CANDIDATES = 20


def neutral_words(word: str, *, name: bool, chance: random.Random) -> list[str]:
    """List replacements of the same kind as `word`, in random order: names for names, digits for digits."""
    if word[0].isdigit():
        return [_redraw_digits(word, chance) for _ in range(_DIGIT_CANDIDATES)]
    pool = _NAMES
    if not name:
        lower = word.lower()
        endings = (e for e in _BY_ENDING if lower.endswith(e) and len(lower) > len(e) + 2 and lower[-2:] != "ss")
        pool = _BY_ENDING.get(next(endings, ""), _NOUNS)
    candidates = pool.split()
    chance.shuffle(candidates)
    return candidates


def _redraw_digits(number: str, chance: random.Random) -> str:
    kept = 2 if len(number) == 4 and number[:2] in ("17", "18", "19", "20") else 0  # a year stays a year
    return number[:kept] + "".join(
        chance.choice(string.digits[index == 0 :]) if character.isdigit() else character
        for index, character in enumerate(number[kept:], start=kept)
    )
