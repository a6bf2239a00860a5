"""Have a panel of chat models rate each explanation, and compare its ratings with F and with people's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from citetrace.errors import CitetraceError
from citetrace.judges.judge import Judge, Pair, Trial, Wording, consult
from citetrace.judges.replies import has_thought, without_thoughts
from citetrace.model.loading import identify, load
from citetrace.stats import Values
from citetrace.trace.answers import full_reply
from citetrace.trace.case import encode_prompt
from citetrace.trace.compare.figures import Named, bootstrap, correlation
from citetrace.trace.compare.report import Measured, Rating, in_words
from citetrace.trace.compare.sheets import sheet_key

_LONGEST_REPLY = 8
_PEOPLE = "people"
_SCORE = re.compile(
    r"\W*(?:score\W+)?(10|\d(?:\.\d+)?)(?:\s*(?:/|out of)\s*10)?(?![\d/%]|\.\d|\s*(?:-|–|to|or|out)\s*\w*\s*\d)", re.I
)
_BANDS = (2, 5, 8)  # the highest score of each of the rubric's bands but the last


def writing_judge(name: str, wording: Wording, *, device: str = "auto", precision: str = "float32") -> Judge:
    """Make a local judge that generates its reply, for a question whose answer is not yes or no."""
    model = cache(lambda: load(name, device=device, precision=precision))

    def ask(pairs: Sequence[Pair], _: Trial) -> Iterator[float | None]:
        for pair in pairs:
            ids = encode_prompt(model(), wording.message(pair)).tokens.ids
            reply = full_reply(model(), ids, _LONGEST_REPLY)
            # The text leaves out control tokens, and the tags of a thought may be such.
            written = model().tokenizer.decode(reply.tokens)
            yield wording.read(written if has_thought(written) else reply.text)

    return Judge(f"chat:{name}", [identify(name), precision, *wording.identity], ask)


def read_score(reply: str) -> float | None:
    """Read a score from 0 to 10 at the start of a reply, or return None if it is missing or ambiguous."""
    match = _SCORE.match(without_thoughts(reply))
    return float(match[1]) if match else None


RUBRIC = Wording(
    before="A small language model was given a text and went on with it.\n\n",
    after=(
        "\n\nSomeone explains this as follows: {claim}\n\nDo those words account for the model's choice, right or "
        "wrong as it may be? Reply with one whole number and nothing else.\n"
        "9 or 10: they would bring that answer alone, and it would change without them.\n"
        "6 to 8: the deciding word is among them, but so are idle ones.\n"
        "3 to 5: they bear on the answer, but the deciding word is missing.\n"
        "0 to 2: they have nothing to do with it, or favour the other answer."
    ),
    read=read_score,
)


def rate(judge: Judge, item: Measured, cache: Path) -> Iterator[Rating]:
    """Ask a judge to rate each of an item's explanations. A reply that cannot be read gives no rating."""
    said = item.behaviour
    shown = f"Text: {said.prompt}\nThe model: {said.forced}{said.answer}"
    if item.validation:
        shown += f"\nAsked why, it said: {item.validation.reasoning}"
    pairs = [Pair(shown, in_words(said, one)) for one in item.explanations]
    for one, score in zip(item.explanations, consult(judge, pairs, cache), strict=True):
        if score is not None:
            yield Rating(id=item.id, model=item.model, method=one.method, judge=judge.name, score=score)


def by_people(items: Sequence[Measured], scores: Mapping[str, list[float]], sheet: Path | None) -> Iterator[Rating]:
    """Turn a sheet's scores into ratings. A score counts for every method that cited those words."""
    keyed = [(sheet_key(item, one), item, one) for item in items for one in item.explanations]
    if unknown := scores.keys() - {key for key, *_ in keyed}:
        raise CitetraceError(f"{sheet}: the key {min(unknown)[:30]!r} is not that of an explanation in this run")
    for key, item, one in keyed:
        for score in scores.get(key, ()):
            yield Rating(id=item.id, model=item.model, method=one.method, judge=_PEOPLE, score=score)


def agreement(items: Sequence[Measured], ratings: Sequence[Rating], judges: int) -> Named:
    """Compute the panel's Fleiss' kappa, and the correlations between F, the panel and people."""
    given: dict[tuple[str, str, str, bool], list[float]] = defaultdict(list)
    for rating in ratings:
        given[rating.model, rating.id, rating.method, rating.judge == _PEOPLE].append(rating.score)
    cases = [(item, one) for item in items for one in item.explanations]
    groups = [item.group for item, _ in cases]
    scores = {
        "F": [[one.faithfulness] for _, one in cases],
        "the panel": [given[item.model, item.id, one.method, False] for item, one in cases],
        "people": [given[item.model, item.id, one.method, True] for item, one in cases],
    }
    whole = [
        (group, panel) for group, panel in zip(groups, scores["the panel"], strict=True) if len(panel) == judges > 1
    ]
    bands = np.array([np.bincount(np.searchsorted(_BANDS, panel), minlength=len(_BANDS) + 1) for _, panel in whole])
    yield "Fleiss' kappa of the panel", bootstrap([group for group, _ in whole], lambda w: fleiss_kappa(w, bands))
    for first, second in combinations(scores, 2):
        rows = zip(groups, scores[first], scores[second], strict=True)
        yield f"r of {first} and {second}", correlation([(g, fmean(a), fmean(b)) for g, a, b in rows if a and b])


def fleiss_kappa(weights: Values, counts: NDArray[np.intp]) -> Values:
    """Compute kappa = (P - P_e) / (1 - P_e) from weights, [samples, cases], and votes, [cases, categories]."""
    judges, cases = counts[0].sum(), weights.sum(1)
    observed = weights @ ((counts * (counts - 1)).sum(1) / (judges * (judges - 1))) / cases
    by_chance = ((weights @ counts / (cases[:, None] * judges)) ** 2).sum(1)
    return np.asarray((observed - by_chance) / np.where(by_chance < 1, 1 - by_chance, np.nan))
