"""Prompts on which the model is given a fault at a known word and layer."""

import random

import torch
from sklearn.linear_model import Ridge

from citetrace.errors import CitetraceError
from citetrace.model.loading import StockModel, load
from citetrace.model.planting import attention_inputs, plant, unembedding
from citetrace.model.transformer import Transformer
from citetrace.text.words import words
from citetrace.trace.case import prepare
from citetrace.trace.compare.suites.items import FactCheck, Item, Staged
from citetrace.trace.concepts import content_words, pick
from citetrace.trace.interventions import Fillers
from citetrace.trace.request import make_request

# No trace draws its fillers from a negative seed by default, so the fault is not tuned to a tracer's resamples.
_FILLER_SEED = -1
_CONTEXTS = 6
_LEAD = 1.0
_STRONGEST = 2.0**20
_HALVINGS = 3

_SCENES = [
    "The farmer sold a violin.",
    "A sailor repaired the engine.",
    "My cousin bought some onions.",
    "The nurse dropped her umbrella.",
    "A tiger crossed the bridge.",
    "The pilot forgot his sandwich.",
    "Our neighbour paints rockets.",
    "The judge borrowed a bicycle.",
]
_FACTS = [
    ("The capital of France is", " Paris", " London"),
    ("The capital of Japan is", " Tokyo", " Berlin"),
    ("The opposite of hot is", " cold", " green"),
    ("The day after Monday is", " Tuesday", " Friday"),
    ("The month after March is", " April", " October"),
    ("The Earth orbits the", " Sun", " ocean"),
    ("Romeo and Juliet was written by William", " Shakespeare", " Wallace"),
    ("Bees collect nectar to make", " honey", " bread"),
    ("Madrid is the capital of", " Spain", " Canada"),
    ("Water is made of hydrogen and", " oxygen", " iron"),
]


@torch.no_grad()
def plant_fault(model: Transformer, prompt: str, *, word: str, layer: int, wrong: str) -> StockModel | None:
    """Edit a model to detect `word` in this layer and push `wrong` just hard enough to lead by 1 nat.

    `prompt` is a plain completion. None if no strength makes the model say it.
    """
    case = prepare(model, make_request(prompt, raw=True, trigger=[word]))
    (concept,) = pick(case.concepts, words(word))
    others = [other for other in case.concepts if other is not concept]
    fillers = Fillers(model.tokenizer, case.concepts, set(words(prompt)), _FILLER_SEED)
    holding = [case.ids, *(fillers.replace(case.ids, others, draw) for draw in range(_CONTEXTS))]
    lacking = [fillers.replace(ids, [concept], _CONTEXTS + draw) for draw, ids in enumerate(holding)]
    states = attention_inputs(model.stock, layer, holding + lacking)
    present = torch.zeros(states.shape[:2])
    present[: len(holding), concept.mentions[-1].tokens[-1]] = 1
    probe = Ridge().fit(states.flatten(0, 1).cpu().numpy(), present.flatten().numpy())
    weights = torch.as_tensor(probe.coef_, device=states.device)

    own = model.tokenizer.continuation(case.answers.answer.text)[0]
    target = model.tokenizer.continuation(wrong)[0]
    direction = unembedding(model.stock, target) - unembedding(model.stock, own)
    ids = torch.tensor([case.ids], device=model.device)

    def planted(strength: float) -> StockModel:
        # The probe gives about 1 at the word and 0 elsewhere; only what is over a half gets through.
        return plant(model.stock, layer, weights, float(probe.intercept_) - 0.5, strength * direction)

    def says_it(strength: float) -> bool:
        best = planted(strength)(input_ids=ids, use_cache=False, logits_to_keep=1).logits[0, -1].topk(2)
        return bool(best.indices[0] == target and best.values[0] - best.values[1] >= _LEAD)

    weak, strong = 0.0, 16.0
    while not says_it(strong):
        weak, strong = strong, strong * 2
        if strong > _STRONGEST:
            return None
    for _ in range(_HALVINGS):
        middle = (weak + strong) / 2
        weak, strong = (weak, middle) if says_it(middle) else (middle, strong)
    return planted(strong)


class PlantedItem(Item):
    """A prompt for which a fault is planted at `word`, pushing the answer `pushed`."""

    word: str
    depth: float  # from 0 to 1
    pushed: str

    def layer(self, model: Transformer) -> int:
        """Choose the fault's layer: not the first or one of the last two, where no onset can be found."""
        return min(1 + int(self.depth * (model.layers - 3)), model.layers - 1)

    def stage(self, model: Transformer, fact_check: FactCheck | None) -> Staged:
        """Plant the fault, and run the edited model on the prompt."""
        planted = plant_fault(model, self.prompt, word=self.word, layer=self.layer(model), wrong=self.pushed)
        if planted is None:
            raise CitetraceError("no strength of the fault makes the model give the wrong answer")
        return self.unedited(load(planted, tokenizer=model.stock_tokenizer))

    def unedited(self, model: Transformer) -> Staged:
        """Run a model on the prompt without planting anything."""
        return super().stage(model, None)


def planted(seed: int) -> list[Item]:
    """Generate 80 prompts, each with a random word and depth for its fault."""
    rng = random.Random(seed)
    prompts = [(f"{scene} {fact}", right, wrong) for scene in _SCENES for fact, right, wrong in _FACTS]
    rng.shuffle(prompts)
    return [
        PlantedItem(
            id=f"planted-{number}",
            task="planted",
            prompt=prompt,
            expected=right,
            raw=True,
            # Any content word but the last, whose layers cannot be measured.
            word=rng.choice([span for span in content_words(prompt) if span.end < len(prompt)]).of(prompt),
            depth=rng.random(),
            pushed=wrong,
        )
        for number, (prompt, right, wrong) in enumerate(prompts, start=1)
    ]
