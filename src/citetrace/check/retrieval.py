"""Index sources, and retrieve the statements that bear on a claim, by meaning and by words."""

import hashlib
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from heapq import nlargest
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from citetrace.check.result import Evidence, Origin, Quote
from citetrace.io.records import Source, Span
from citetrace.text.markup import without_markup
from citetrace.text.sentences import Statement, has_words, outline, short_sentences
from citetrace.text.words import stems

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
CountTokens = Callable[[Sequence[str]], list[int]]
LONGEST_TITLE = 120
ALREADY_COVERED = 0.3
_BEST_STATEMENTS = 8
_LONGEST_KEPT = 4000  # characters
# Of more statements than this, only those that share most words with the claim are embedded.
_MOST_EMBEDDED = 1000
_SHORTLISTED = 100
_PREMISE_CANDIDATES = 40
# A statement gains this share of a chosen neighbour's merit: it may hold the exception, or what "it" stands for.
_NEIGHBOUR = 0.15
_NUMBERED = re.compile(r"(?i)(?:source|doc|document|passage|chunk|context|result|page|untitled)?[\W\d_]*(?:txt|md)?")
_NAMING_CHARACTERS = 60
# A rival has this share of a sentence's words, with another figure or a negation; or nearly all, with any change.
_RIVAL, _CLOSE_RIVAL, _FEWEST_SHARED = 0.5, 0.8, 3
_MOST_COMPARED = 100_000  # characters of an answer's sources
_NEGATION = re.compile(
    r"(?i)\b(?:no[nt]?|never|cannot|nicht|kein\w*|nie|nunca|pas|jamais)\b|n['’]t\b|[不没]|ない|ません"
)


def _index(text: str, title: str | None) -> tuple[list[Statement], list[frozenset[str]]]:
    statements = outline(text, title) or [Statement(0, len(text), text)]
    return statements, [frozenset(stems(statement.text)) for statement in statements]


# A retriever returns the same chunks for many answers.
_kept_index = lru_cache(maxsize=256)(_index)


@dataclass(frozen=True)
class Indexed:
    """A source, split and stemmed once for all the claims of an answer."""

    source: Source
    whole: "Indexed | None" = None  # if this is one page: the index of all its pages
    page: Span | None = None

    @property
    def text(self) -> str:
        """Its text, by which sources that say the same are known."""
        return (self.page.of(self.source.text) if self.page else self.source.text).strip()

    @cached_property
    def origin(self) -> Origin:
        """What it is known by in other records. A name such as "Document 2" or "2.txt" is only its place here."""
        source = self.source
        for kind, name in {"url": source.url, "file": source.file, "title": source.title.strip()}.items():
            if name and not _NUMBERED.fullmatch(name):
                name = name.partition("#")[0] if kind == "url" else name
                return Origin(key=f"{kind}:{_digest(name)}", name=name[:LONGEST_TITLE])
        text = " ".join(source.text.split())
        opening = text if len(text) <= _NAMING_CHARACTERS else f"{text[: _NAMING_CHARACTERS - 1]}…"
        return Origin(key=f"text:{_digest(text)}", name=f"“{opening}”")

    @property
    def has_text(self) -> bool:
        """Whether there is anything to read, as on a scanned page there is not."""
        return not self.page or bool(has_words(self.text) and self.statements and self.sentences)

    @cached_property
    def sentences(self) -> list[Span]:
        """Its sentences, with long ones cut."""
        text = self.source.text
        if self.whole:
            return self.whole.sentences[self._on_page(self.whole.sentences)]
        return [Span(start=start, end=end) for start, end in short_sentences(text, 0, len(text))]

    @property
    def statements(self) -> list[Statement]:
        """Its sentences, table rows and JSON fields, as the verifier reads them."""
        return self._index[0]

    @property
    def statement_stems(self) -> list[frozenset[str]]:
        """The stems of each statement."""
        return self._index[1]

    @cached_property
    def _index(self) -> tuple[list[Statement], list[frozenset[str]]]:
        text = self.source.text
        if not self.whole:
            title = self.source.title if self.source.file else None
            return (_kept_index if len(text) <= _LONGEST_KEPT else _index)(text, title)
        own = self._on_page(self.whole.statements)
        statements = [
            replace(one, under=tuple(at - own.start for at in one.under if at >= own.start))
            for one in self.whole.statements[own]
        ]
        return statements, self.whole.statement_stems[own]

    def _on_page(self, spans: Sequence[Span] | Sequence[Statement]) -> slice:
        """Find those that touch the page, so that a sentence over a page break is on both."""
        assert self.page
        first = bisect_right(spans, self.page.start, key=attrgetter("end"))
        return slice(first, bisect_left(spans, self.page.end, key=attrgetter("start")))

    def best_statements(self, claim: str) -> str:
        """Join the few statements that share most words with a claim."""
        wanted = set(stems(claim))
        best = nlargest(
            _BEST_STATEMENTS, range(len(self.statements)), key=lambda at: len(wanted & self.statement_stems[at])
        )
        return " ".join(self.statements[at].text for at in best)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The sentences in which each stem stands."""
        places = defaultdict(list)
        for index, span in enumerate(self.sentences):
            for stem in set(stems(span.of(self.source.text))):
                places[stem].append(index)
        return dict(places)


class Sources(dict[str, Indexed]):
    """The sources that have text, by id. What is `aside`, such as their pages, can be looked up but is not listed."""

    def __init__(self, sources: Iterable[Source]) -> None:
        super().__init__((source.id, Indexed(source)) for source in sources if has_words(source.text))
        self.aside: dict[str, Indexed] = {}

    def __missing__(self, key: str) -> Indexed:
        return self.aside[key]

    def on_pages(self, ids: Sequence[str], pages: Collection[int]) -> list[str]:
        """Narrow a document, or its chunks, to some pages. What has no page numbers stays whole."""
        chunks = [one for one in ids if self[one].source.page in pages and not self[one].source.page_starts]
        keys: list[str] = []
        for one in chunks or ids:
            keys += self._keys(self[one], pages) if self[one].source.page_starts else [one]
        return keys

    def _keys(self, whole: Indexed, pages: Collection[int]) -> Iterator[str]:
        """A page is known both by its place in the file and by the number printed on it."""
        source, labels = whole.source, whole.source.page_labels or ()
        bounds = [*(source.page_starts or ()), len(source.text)]
        printed = {index for index, label in enumerate(labels) if label in map(str, pages)}
        for index in sorted(printed | {page - (source.page or 1) for page in pages}):
            if 0 <= index < len(bounds) - 1:
                key, page = f"{source.id}\0{index}", Span(start=bounds[index], end=bounds[index + 1])
                self.aside.setdefault(key, Indexed(source, whole, page))
                yield key

    def placed(self, evidence: Evidence) -> Evidence:
        """Add the file and the page that a sentence starts on."""
        source = self[evidence.source].source
        turned = max(bisect_right(source.page_starts or (), evidence.start) - 1, 0)
        page = (source.page or 1) + turned if source.page_starts else source.page
        return evidence.model_copy(update={"file": source.file, "page": page}) if source.file or page else evidence

    def quote(self, evidence: Evidence) -> Quote:
        """Add a sentence's text, and what its source is called."""
        source = self[evidence.source].source
        return Quote(**dict(evidence), text=evidence.of(source.text), title=source.title or None, url=source.url)

    def rival(self, claim: str, evidence: Evidence) -> str | None:
        """Find, by words alone, another source that says nearly what a claim or its evidence does, but not quite."""
        if len(self) < 2 or sum(len(one.source.text) for one in self.values()) > _MOST_COMPARED:
            return None
        quote = evidence.of(self[evidence.source].source.text)
        sentences = (claim, without_markup(quote))
        likeness = {
            key: max(_rivalry(sentence, one) for sentence in sentences)
            for key, one in self.items()
            if quote not in one.source.text
        }
        return max(filter(likeness.get, likeness), key=likeness.__getitem__, default=None)


def _rivalry(sentence: str, other: Indexed) -> float:
    """Give the share of a sentence's words in the source's closest statement, or 0 if that is no rival to it."""
    own = set(stems(sentence))
    wording = set(filter(str.isalpha, own))
    theirs, statement = max(
        zip(other.statement_stems, other.statements, strict=True), key=lambda one: len(own & one[0])
    )
    if len(wording & theirs) < _FEWEST_SHARED:
        return 0
    share = len(wording & theirs) / len(wording)
    other_figure = own - wording - theirs and not all(map(str.isalpha, theirs - own))
    negated = bool(_NEGATION.search(sentence)) != bool(_NEGATION.search(statement.text))
    reworded = share >= _CLOSE_RIVAL and own - theirs and theirs - own
    return share if reworded or (share >= _RIVAL and (other_figure or negated)) else 0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Premise:
    """The statements that the verifier reads."""

    text: str
    evidence: Evidence  # the statement that comes closest to the claim
    quotes: tuple[str, ...]


class Retriever:
    """Each source is embedded alone, so no result depends on other records. With no `embed`, only words count."""

    def __init__(self, embed: Embed | None) -> None:
        self.embed = embed

    def premise(self, claim: str, sources: Sequence[Indexed], count: CountTokens, tokens: int) -> Premise:
        """Take the best statements that fit in `tokens`, each with its title and heading, in their own order."""
        places = _places(sources)
        chosen: dict[tuple[int, int], str] = {}
        closest = None
        for row in self._by_merit(claim, sources):
            owner, index = places[row]
            statements = sources[owner].statements
            texts = {(owner, at): statements[at].text for at in (*statements[index].under, index)}
            added = {
                at: text for at, text in (texts | {(owner, -1): _title(sources[owner])}).items() if at not in chosen
            }
            if added and ((cost := sum(count(list(added.values())))) <= tokens or not chosen):
                chosen, tokens = chosen | added, tokens - cost
            closest = closest or Evidence(
                source=sources[owner].source.id, start=statements[index].start, end=statements[index].end
            )
        assert closest is not None
        quotes = tuple(text for _, text in sorted(chosen.items()) if text)
        return Premise(" ".join(quotes), closest, quotes)

    def rank(self, claim: str, sources: Sequence[Indexed]) -> list[float]:
        """Score each source by its best statement."""
        shared, weights = _shared_words(claim, sources)
        words = [math.fsum(weights[stem] for stem in found) for found in shared]
        merits = self._similarities(claim, sources, words) + words
        return [
            float(part.max()) for part in np.split(merits, np.cumsum([len(one.statements) for one in sources])[:-1])
        ]

    def _by_merit(self, claim: str, sources: Sequence[Indexed]) -> Iterator[int]:
        """Yield rows of `_places`, best first. Words that are covered already count less."""
        shared, weights = _shared_words(claim, sources)

        def by_words(row: int) -> float:
            return math.fsum(weights[stem] for stem in shared[row])

        words = list(map(by_words, range(len(shared))))
        meaning = self._similarities(claim, sources, words)
        waiting = set(np.argsort(-meaning - words, kind="stable")[:_PREMISE_CANDIDATES].tolist())
        done: set[int] = set()
        while waiting and len(done) < _PREMISE_CANDIDATES:
            best = max(waiting, key=lambda row: (meaning[row] + by_words(row), -row))
            yield best
            done.add(best)
            beside = [row for row in (best - 1, best + 1) if 0 <= row < len(shared)]
            meaning[beside] += _NEIGHBOUR * max(0, meaning[best] + by_words(best))
            weights.update({stem: weights[stem] * ALREADY_COVERED for stem in shared[best]})
            waiting = waiting.union(beside) - done

    def _similarities(self, claim: str, sources: Sequence[Indexed], words: Sequence[float]) -> NDArray[np.float64]:
        if self.embed is None:
            return np.zeros(len(words))
        by_source = [tuple(statement.text for statement in one.statements) for one in sources]
        wanted, similarities = self.embed((claim,))[0], np.zeros(len(words))
        if len(words) <= _MOST_EMBEDDED:
            return np.asarray(np.concatenate([self.embed(texts) for texts in by_source]) @ wanted, dtype=np.float64)
        texts = [text for of_one in by_source for text in of_one]
        rows = np.argsort(np.negative(words), kind="stable")[:_SHORTLISTED]
        similarities[rows] = self.embed(tuple(texts[row] for row in rows)) @ wanted
        return similarities


def _places(sources: Sequence[Indexed]) -> list[tuple[int, int]]:
    return [(owner, index) for owner, one in enumerate(sources) for index in range(len(one.statements))]


def _shared_words(claim: str, sources: Sequence[Indexed]) -> tuple[list[list[str]], dict[str, float]]:
    """List the claim's stems in each statement, and weigh them by rarity so that all of the claim's sum to 1."""
    wanted = dict.fromkeys(stems(claim))
    shared = [[stem for stem in found if stem in wanted] for one in sources for found in one.statement_stems]
    holders = Counter(stem for found in shared for stem in found)
    rarity = {stem: math.log(1 + len(shared) / max(1, holders[stem])) for stem in wanted}
    total = math.fsum(rarity.values())
    return shared, {stem: value / total for stem, value in rarity.items()}


def _title(one: Indexed) -> str:
    title = one.source.title
    return "" if len(title) > LONGEST_TITLE or "://" in title or not title.strip() else f"{without_markup(title)}:"
