"""Resampling: neutral words of the same kind and token length, in place of a concept's own."""

import random
from collections.abc import Collection, Sequence
from itertools import cycle, islice

from citetrace.model.tokens import Tokenizer
from citetrace.text.neutral import neutral_words
from citetrace.trace.concepts import Concept, Mention, group, is_name

# With fewer words to choose from, the draws would repeat each other and understate the noise.
_FEWEST_CHOICES = 3


class Fillers:
    """In one draw a word always gets the same filler, so that runs which differ in one word can be compared."""

    def __init__(self, tokenizer: Tokenizer, concepts: Sequence[Concept], avoid: Collection[str], seed: int) -> None:
        self._tokenizer = tokenizer
        self._words = [(concept, word.mentions) for concept in concepts for word in group(concept.mentions)]
        self._avoid = avoid
        self._seed = seed
        self._spellings: dict[str, list[int]] = {}
        self._draws: dict[int, dict[Concept, dict[int, int]]] = {}

    def replace(self, ids: Sequence[int], concepts: Collection[Concept], draw: int) -> tuple[int, ...]:
        if draw not in self._draws:
            self._draws[draw] = self._draw(draw)
        changed = list(ids)
        for concept in concepts:
            for position, token in self._draws[draw][concept].items():
                changed[position] = token
        return tuple(changed)

    def _draw(self, draw: int) -> dict[Concept, dict[int, int]]:
        tokens: dict[Concept, dict[int, int]] = {concept: {} for concept, _ in self._words}
        used: set[str] = set()
        for concept, mentions in self._words:
            word = mentions[0].word
            chance = random.Random(f"{self._seed} {draw} {word.casefold()}")
            candidates = neutral_words(word, name=is_name(mentions, self._tokenizer), chance=chance)
            candidates = [c for c in candidates if c.casefold() not in self._avoid] or candidates
            candidates.sort(key=used.__contains__)
            fitting = (c for c in candidates if all(len(self._spell(c, m)) == len(m.tokens) for m in mentions))
            choices = list(islice(fitting, _FEWEST_CHOICES))
            if len(choices) == _FEWEST_CHOICES:
                candidates = choices
            used.add(candidates[0])
            for mention in mentions:
                tokens[concept].update(zip(mention.tokens, self._fill(mention, candidates), strict=True))
        return tokens

    def _fill(self, mention: Mention, candidates: list[str]) -> list[int]:
        """The first candidate that is short enough, then more words until the length is reached."""
        length = len(mention.tokens)
        first = next((c for c in candidates if len(self._spell(c, mention)) <= length), candidates[0])
        tokens = self._spell(first, mention)
        others = cycle(candidates[::-1])
        while len(tokens) < length:
            tokens = tokens + self._encode(" " + next(others))
        return tokens[:length]

    def _spell(self, filler: str, mention: Mention) -> list[int]:
        return self._encode(mention.lead + (filler.capitalize() if mention.word[0].isupper() else filler))

    def _encode(self, text: str) -> list[int]:
        if text not in self._spellings:
            self._spellings[text] = self._tokenizer.continuation(text)
        return self._spellings[text]
