"""What every explainer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from citetrace.trace.compare.explainers.autoencoder import Autoencoder
from citetrace.trace.concepts import Concept
from citetrace.trace.interventions import Interventions, Values


@dataclass(frozen=True)
class Subject:
    """In its lab the model's own answer is always `wrong`, so a word that brings the answer lowers the margin."""

    lab: Interventions
    cited: int  # how many words an explanation holds
    autoencoder: Callable[[], Autoencoder]

    @property
    def words(self) -> list[Concept]:
        return self.lab.case.concepts

    def summed(self, by_token: Values) -> dict[Concept, float]:
        return {word: float(by_token[word.positions].sum()) for word in self.words}


@dataclass(frozen=True)
class Ranking:
    scores: Mapping[Concept, float]  # more favours the model's answer
    first: Sequence[Concept] = field(default_factory=list)  # cited whatever their scores
    layer: int | None = None
    unexplained_variance: float | None = None

    def top(self, count: int) -> list[Concept]:
        return sorted(self.scores, key=lambda word: (word not in self.first, -self.scores[word]))[:count]


Explainer = Callable[[Subject], Ranking]
