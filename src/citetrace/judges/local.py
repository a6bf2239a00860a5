"""Judges that run on this machine. Each loads its model only if it is asked something new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import torch

from citetrace.io.batching import batched, overlapping_starts
from citetrace.judges.judge import ATTESTATION, TRUTH, Judge, Pair, Trial, Wording
from citetrace.model.entailer import Entailer
from citetrace.model.loading import identify, load
from citetrace.model.runs import Run
from citetrace.model.transformer import PASS_TOKENS, Transformer

# A judge that puts less than this on yes and no together was about to say something else.
_MIN_YES_OR_NO = 0.25


def nli_judge(name: str, *, device: str = "auto", precision: str = "float32") -> Judge:
    """Make a judge that gives an NLI model's probability of entailment."""
    entailer = cache(lambda: Entailer(name, device=device, precision=precision))

    def ask(pairs: Sequence[Pair], _: Trial) -> list[float | None]:
        return entailer().probabilities([(pair.document, pair.claim) for pair in pairs])

    return Judge(f"nli:{name}", [identify(name), precision], ask)


def chat_judge(name: str, wording: Wording = ATTESTATION, *, device: str = "auto", precision: str = "float32") -> Judge:
    """Make a judge that gives a chat model's probability of replying yes rather than no."""
    model = cache(lambda: load(name, device=device, precision=precision))
    identity = [identify(name), precision, *wording.identity]
    return Judge(f"chat:{name}", identity, lambda pairs, _: _ask(model(), pairs, wording, _MIN_YES_OR_NO), "sampling")


def p_true(model: Transformer, *, with_source: bool) -> Judge:
    """Make a judge that asks the model if a claim is true. Without the source, give it pairs with an empty document."""
    wording = Wording(ATTESTATION.before, f"\n\n{TRUTH.after}") if with_source else TRUTH
    identity = [model.checksum, *wording.identity]
    return Judge("p_true", identity, lambda pairs, _: _ask(model, pairs, wording))


def _ask(model: Transformer, pairs: Sequence[Pair], wording: Wording, least: float = 0.0) -> list[float | None]:
    """Score each pair by p(yes) / (p(yes) + p(no)), on the best part of its document."""
    best: dict[Pair, float] = {}
    for pair, yes, no in _replies(model, pairs, wording.before, wording.after):
        if yes + no > least:
            best[pair] = max(best.get(pair, 0.0), yes / (yes + no))
    return [best.get(pair) for pair in pairs]


def _replies(model: Transformer, pairs: Sequence[Pair], before: str, after: str) -> Iterator[tuple[Pair, float, float]]:
    """Yield the probabilities that the reply begins with yes and with no, for each part of each pair's document."""
    tokenizer, frame = model.tokenizer, model.tokenizer.frame
    opening = tokenizer.begin((frame.opening if frame else "Question:\n") + before, templated=frame is not None).ids
    closing = tokenizer.continuation(frame.closing if frame else "\nAnswer:", markup=True)
    yes, no = (_first_tokens(model, word) for word in ("yes", "no"))
    size = model.window * 3 // 4 - len(opening)
    questions: dict[str, list[tuple[Pair, list[int]]]] = defaultdict(list)
    for pair in pairs:
        question = tokenizer.continuation(after.replace("{claim}", pair.claim)) + closing
        if len(question) <= model.window // 4:
            questions[pair.document].append((pair, question))
    documents = {document: tokenizer.encode(document).ids for document in questions}
    parts = [(d, ids[at : at + size]) for d, ids in documents.items() for at in overlapping_starts(len(ids), size)]
    # The opening's last token goes with each part, so that even an empty document has a run.
    shared = model.run([Run(opening, remember=True)])[0].past
    for batch in batched(parts, lambda part: len(part[1]), PASS_TOKENS):
        read = model.run(Run([opening[-1], *ids], shared, len(opening) - 1, remember=True) for _, ids in batch)
        asked = [
            (pair, Run(question, output.past, len(opening) + len(ids)))
            for (document, ids), output in zip(batch, read, strict=True)
            for pair, question in questions[document]
        ]
        final = torch.stack([output.final[-1] for output in model.run(run for _, run in asked)])
        for (pair, _), reply in zip(asked, model.logits(final).softmax(-1), strict=True):
            yield pair, float(reply[list(yes - no)].sum()), float(reply[list(no - yes)].sum())


def _first_tokens(model: Transformer, word: str) -> set[int]:
    spellings = [space + cased for space in ("", " ") for cased in (word, word.title(), word.upper())]
    tokens = [model.tokenizer.continuation(spelling) for spelling in spellings]
    # "N" alone would count "Never" and "Nine" as no, so whole words are preferred.
    return {ids[0] for ids in tokens if len(ids) == 1} or {ids[0] for ids in tokens}
