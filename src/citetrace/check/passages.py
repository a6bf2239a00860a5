"""Choose the passage that reread and replay compare with a claim, by shared words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from citetrace.check.result import Evidence
from citetrace.check.retrieval import ALREADY_COVERED, LONGEST_TITLE, Indexed
from citetrace.io.records import Span
from citetrace.text.words import stems

_CANDIDATES = 24


@dataclass(frozen=True)
class Passage:
    """The text that reread and replay compare with a claim."""

    text: str
    titles: str
    sentences: tuple[Span, ...]  # in `text`
    origins: tuple[Evidence, ...]  # the same sentences, in their sources

    @property
    def quotes(self) -> list[str]:
        """The text of each sentence."""
        return [span.of(self.text) for span in self.sentences]


def choose_passage(claim: str, sources: Sequence[Indexed], characters: int | None) -> Passage:
    """Take the sources whole if they fit in `characters`, or else their best sentences, up to half of that."""
    size = sum(len(one.source.title) + len(one.text if one.page else one.source.text) for one in sources)
    if characters is None or size <= characters:
        return _assemble(sources, [range(len(one.sentences)) for one in sources], whole=True)
    chosen: list[set[int]] = [set() for _ in sources]
    room = characters // 2
    for owner, index in _by_merit(claim, sources):
        span = sources[owner].sentences[index]
        if index not in chosen[owner] and (span.end - span.start <= room or not any(chosen)):
            chosen[owner].add(index)
            room -= span.end - span.start
    return _assemble(sources, [sorted(indices) for indices in chosen], whole=False)


def _by_merit(claim: str, sources: Sequence[Indexed]) -> Iterator[tuple[int, int]]:
    """Yield the sentences that add most of the claim's rare words, then the neighbours of the best."""
    total = sum(len(one.sentences) for one in sources)
    weights, shared = {}, defaultdict(list)
    for stem in dict.fromkeys(stems(claim)):
        holders = [(owner, index) for owner, one in enumerate(sources) for index in one.places.get(stem, ())]
        weights[stem] = math.log(1 + total / max(1, len(holders)))
        for holder in holders:
            shared[holder].append(stem)

    def merit(holder: tuple[int, int]) -> tuple[float, int, int]:
        return math.fsum(weights[stem] for stem in shared[holder]), -holder[0], -holder[1]

    waiting = sorted(shared, key=merit, reverse=True)[:_CANDIDATES]
    owner, centre = waiting[0] if waiting else (0, 0)
    while waiting:
        best = max(waiting, key=merit)
        waiting.remove(best)
        weights.update({stem: weights[stem] * ALREADY_COVERED for stem in shared[best]})
        yield best
    for distance in range(_CANDIDATES):
        for index in (centre - distance, centre + distance):
            if 0 <= index < len(sources[owner].sentences):
                yield owner, index


def _assemble(sources: Sequence[Indexed], chosen: Sequence[Sequence[int]], *, whole: bool) -> Passage:
    text, titles, sentences, origins = "", [], [], []
    for one, indices in zip(sources, chosen, strict=True):
        if not indices:
            continue
        source, title = one.source, one.source.title
        titles.append(title)
        text += "\n\n" * bool(text)
        if title and (whole or (len(title) <= LONGEST_TITLE and "://" not in title)):
            text += f"{title}\n"
        done = one.sentences[0].start if whole and one.page else 0
        for span in (one.sentences[index] for index in indices):
            text += source.text[done : span.start] if whole else " " * bool(done)
            sentences.append(Span(start=len(text), end=len(text) + span.end - span.start))
            origins.append(Evidence(source=source.id, start=span.start, end=span.end))
            text, done = text + span.of(source.text), span.end
    return Passage(text, "\n".join(titles), tuple(sentences), tuple(origins))
