"""Stage 2, representational drift: what a word's state means at each layer, read by a Patchscope."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from citetrace.model.runs import Patch, Run
from citetrace.model.transformer import Transformer
from citetrace.stats import Values
from citetrace.text.words import FUNCTION_WORDS, stems
from citetrace.trace.concepts import Concept, pick
from citetrace.trace.fields import Drift, DriftLayer, Link
from citetrace.trace.interventions import CachedPrompt, Interventions
from citetrace.trace.stages.dss import strength
from citetrace.trace.stages.importance import by_harm, word_effects
from citetrace.trace.stages.subsequence import find_roles

_DEFINITIONS = "petal: flower\noar: boat\nsaddle: horse\nchalk: school\nMozart: music\n"
_SLOT, _CUE = "x", ":"
_DEPTH = 0.1
_GATE = 1.0
_LEAN = np.array([1, -1])
_WORDS_SHOWN = 3
_TOKENS_CONSIDERED = 40


class Patchscope:
    """Decodes a state by patching it into a few-shot prompt of words and what each belongs with."""

    def __init__(self, model: Transformer) -> None:
        tokenizer = model.tokenizer
        ids = tokenizer.begin(_DEFINITIONS, templated=False).ids + tokenizer.continuation(_SLOT)
        self._model = model
        self._slot = len(ids) - 1
        self._layer = int(_DEPTH * model.layers)
        self._prompt = CachedPrompt(model, ids + tokenizer.continuation(_CUE))
        self._norm = self._prompt.states([self._slot]).after[self._layer, 0].norm()

    def read(self, states: Tensor) -> Tensor:
        """Patch in each state, and return the final state that follows it. Both are [layers, columns, hidden]."""
        # The stream grows with depth; a late state at its own size would swamp the early layer that receives it.
        scaled = (states * self._norm / states.norm(dim=-1, keepdim=True)).flatten(0, 1)
        runs = (Run(self._prompt.ids, patches=[Patch(self._layer, self._slot, state)]) for state in scaled)
        return self._prompt.last_states(runs).view_as(states)

    def log_probabilities(self, read: Tensor, tokens: Sequence[int]) -> Values:
        """Score these tokens after the final states from `read`: [layers, columns, tokens]."""
        flat = read.flatten(0, 1)
        scores = self._model.log_probabilities(flat, torch.tensor([tokens] * len(flat)))
        return scores.view(*read.shape[:2], -1).cpu().double().numpy()


def find_drifts(runner: Interventions) -> list[Drift]:
    """Decode the words whose senses were named, or else the trigger's strongest word. A citation has none."""
    senses = runner.case.request.senses
    words = pick(runner.case.concepts, senses)
    if not words and not runner.case.sources:
        harmful, trigger = by_harm(word_effects(runner)), find_roles(runner).trigger
        words = ([concept for concept in harmful if concept in trigger] or harmful)[:1]
    return [_drift(runner, word, senses.get(word.text.casefold())) for word in words]


def _drift(runner: Interventions, concept: Concept, senses: Sequence[str] | None) -> Drift:
    """Decode the word's last mention, which has seen the most context. `senses` are the right one and the wrong one."""
    model, scope = runner.model, Patchscope(runner.model)
    middle = _middle_third(model)
    removals = [[], runner.all_but([concept]), [concept], runner.all_but([])]
    clean, *resampled = (states.after for states in runner.states_without(removals, concept.mentions[-1].tokens[-1]))
    in_context, alone = scope.read(clean[:, :1]), scope.read(resampled[0])
    probabilities = model.logits(in_context[:, 0]).softmax(-1)
    decoded = [_words(model, row, concept.text)[:_WORDS_SHOWN] for row in probabilities]

    named = senses is not None
    if senses is None:
        on_its_own = model.logits(alone[middle].flatten(0, 1)).softmax(-1).mean(0)
        own = _words(model, on_its_own, concept.text)[:1]
        raised = _words(model, probabilities[middle].mean(0) - on_its_own, " ".join([concept.text, *own]))
        senses = raised[:1] + own
    tokens = [_sense_token(model, sense) for sense in senses]
    gate = _gate(model, scope, concept.text, senses, tokens) if len(set(tokens)) == 2 else None
    found = {"word": concept.text, "senses": list(senses), "named": named, "gate": gate}
    if gate is None or gate < _GATE:
        layers = [DriftLayer(layer=n, decodes_to=words, lean=None, links=None) for n, words in enumerate(decoded)]
        return Drift.model_validate(found | {"readable": False, "sense_dss": None, "layers": layers})

    whole, only_word = (scope.log_probabilities(read, tokens) for read in (in_context, alone))
    no_word, neither = (scope.log_probabilities(scope.read(states), tokens) for states in resampled[1:])
    weights, associative = (whole - no_word).mean(1), (only_word - neither).mean(1)
    layers = []
    for layer, words in enumerate(decoded):
        parts = zip(weights[layer], associative[layer], strict=True)
        links = [Link(weight=weight, associative=part, contextual=weight - part) for weight, part in parts]
        layers.append(DriftLayer(layer=layer, decodes_to=words, lean=whole[layer, 0] @ _LEAN, links=links))
    dss = _mean_dss(whole[middle], only_word[middle], neither[middle]) if named else None
    return Drift.model_validate(found | {"readable": True, "sense_dss": dss, "layers": layers})


def sense_dss(runner: Interventions, concept: Concept, senses: Sequence[str]) -> float | None:
    """Measure `Drift.sense_dss` alone, by reading only the middle third of the layers."""
    model, scope, middle = runner.model, Patchscope(runner.model), _middle_third(runner.model)
    tokens = [_sense_token(model, sense) for sense in senses]
    if len(set(tokens)) < 2 or _gate(model, scope, concept.text, senses, tokens) < _GATE:
        return None
    removals = [[], runner.all_but([concept]), runner.all_but([])]
    clean, *resampled = (s.after[middle] for s in runner.states_without(removals, concept.mentions[-1].tokens[-1]))
    return _mean_dss(*(scope.log_probabilities(scope.read(states), tokens) for states in (clean[:, :1], *resampled)))


def _middle_third(model: Transformer) -> slice:
    return slice(model.layers // 3, -(-2 * model.layers // 3))


def _mean_dss(whole: Values, only_word: Values, neither: Values) -> float | None:
    dss = strength((whole - only_word) @ _LEAN, (only_word - neither) @ _LEAN).dss
    return None if np.isnan(dss).all() else float(np.nanmean(dss))


def _gate(model: Transformer, scope: Patchscope, word: str, senses: Sequence[str], tokens: list[int]) -> float:
    """Test the read-out: measure how much further "tree trunk" leans to "tree" than "car trunk" does."""
    phrases = [model.tokenizer.begin(f"It is the {sense} {word}", templated=False).ids for sense in senses]
    outputs = model.run(Run(ids, states_at=[len(ids) - 1]) for ids in phrases)
    states = torch.cat([output.states.after[_middle_third(model)] for output in outputs], dim=1)
    first, second = (scope.log_probabilities(scope.read(states), tokens) @ _LEAN).mean(0)
    return float(first - second)


def _sense_token(model: Transformer, sense: str) -> int:
    tokenizer = model.tokenizer
    return next(t for t in tokenizer.continuation(f" {sense.strip()}") if tokenizer.decode([t]).strip())


def _words(model: Transformer, weights: Tensor, besides: str) -> list[str]:
    """List the top tokens that are content words, other than those in `besides` and in the few-shot prompt."""
    seen = set(stems(f"{besides} {_DEFINITIONS}"))
    found = []
    heaviest = weights.topk(_TOKENS_CONSIDERED)
    for token in heaviest.indices[heaviest.values > 0].tolist():
        text = model.tokenizer.decode_continuation([token])
        word = text.strip()
        is_word = text != word and word.isalpha() and len(word) > 2  # a leading space shows that it starts a word
        if is_word and word.lower() not in FUNCTION_WORDS and seen.isdisjoint(stems(word)):
            found.append(word)
            seen.update(stems(word))
    return found
