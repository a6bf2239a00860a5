"""Fit the models that tell conversation from claims, or measure them on sentences that they have not seen.

They learn from the model-written sentences of `data/conversation_fit.tsv`, and from the ordinary claims
of public answers and the workplace fitting set. The threshold is set out of fold.

Usage: python benchmarks/conversation.py --data FOLDER [--test]
"""

import argparse
import csv
import random
import re
from functools import partial
from pathlib import Path

import numpy as np
import sets
import torch
from safetensors.numpy import save_file
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from torch.nn.functional import binary_cross_entropy_with_logits, embedding_bag

from citetrace.check.detector import load_detector
from citetrace.check.scorers import conversation as probing
from citetrace.check.scorers.runtime import Runtime
from citetrace.text import conversation
from citetrace.text.claims import FULL_STOPS, parse_answer
from citetrace.text.markup import without_markup
from citetrace.text.skipping import is_statement

HERE = Path(__file__).parent
FOLDS, DECAY = 5, 3e-6
PUBLIC = ("spectrum", "wice", "ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt")
REMARK = re.compile(r"(?i)\b(?:I|me|passages?|unable|sure|hope|sorry|question|consult\w*|contact|feel free)\b")
# The shares that may be taken for conversation: of facts that were written to look like it, and of ordinary claims.
MISSED_FACTS, MISSED_CLAIMS = 0.03, 0.003


def written(part: str) -> list[tuple[str, str, bool]]:
    """Give each sentence's language and text, and whether it states a fact."""
    with (HERE / f"data/conversation_{part}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [(language, text.rstrip(FULL_STOPS + " "), kind == "fact") for language, kind, text in rows]


def statements(records, most: int) -> list[str]:
    """Sample the statements of answers. Those that may be a writer's remarks have no label, and are left out."""
    answers = (record["answer"] for record in records)
    found = (one.text for text in answers for one in parse_answer(text, []).sentences if is_statement(text, one))
    kept = sorted(
        {without_markup(text) for text in found if not REMARK.search(text) and not conversation.FIGURE.search(text)}
    )
    return random.Random(0).sample(kept, min(most, len(kept)))


def claims_of(data: Path, sealed: bool) -> list[str]:
    """Sample ordinary claims without figures, from the open or the sealed questions and workplace set."""
    records = sets.read(data)
    public = [one for name in PUBLIC for one in records[name] if sets.is_sealed(one["group"]) == sealed]
    own = records["workplace_test" if sealed else "workplace_fit"]
    return statements(public, 1000 if sealed else 3000) + statements(own, 500)


def scorer(sentences: list[str]):
    """Make the function from weights and bias to each sentence's highest score."""
    bags = [(at, conversation.ngram_buckets(one)) for at, s in enumerate(sentences) for one in conversation.clauses(s)]
    owners, sizes = torch.tensor([at for at, _ in bags]), torch.tensor([len(bag) for _, bag in bags])
    buckets, starts = torch.from_numpy(np.concatenate([bag for _, bag in bags])), sizes.cumsum(0) - sizes

    def score(weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        each = embedding_bag(buckets, weights, starts, mode="sum")[:, 0] / sizes.sqrt() + bias
        return each.new_zeros(len(sentences)).scatter_reduce(0, owners, each, "amax", include_self=False)

    return score


def fit(score, facts: np.ndarray, used: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    weights, bias = torch.zeros(conversation.BUCKETS, 1, requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.Adam([weights, bias], lr=0.1)
    for _ in range(60):
        optimiser.zero_grad()
        loss = binary_cross_entropy_with_logits(score(weights, bias)[used], torch.tensor(facts[used]).float())
        (loss + DECAY * weights.square().sum()).backward()
        optimiser.step()
    return weights.detach(), bias.detach()


def report(name: str, rows: list[tuple[str, str, bool]], converses: np.ndarray) -> None:
    languages, facts = np.array([row[0] for row in rows]), np.array([row[2] for row in rows])
    for language in ["all", *sorted(set(languages))]:
        own, cells = (languages == language) | (language == "all"), []
        for kind, right in (("conversation", converses[own & ~facts]), ("facts", ~converses[own & facts])):
            low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
            cells.append(f"{kind} {right.sum()} of {len(right)}, {right.mean():.0%} ({low:.0%} to {high:.0%})")
        print(f"{name}, {language}: {'; '.join(cells)}")


def shipped_encoders() -> dict[str, probing.Encoder]:
    runtime, (default, fast) = (
        Runtime(device="cpu", cache=HERE.parent / ".cache"),
        map(load_detector, ("default", "fast")),
    )
    return {
        "default": runtime.sentence_encoder(default.verifier.retriever),
        "fast": runtime.cross_encoder(fast.verifier.models[0]),
    }


def fit_all(data: Path, encoders: dict[str, probing.Encoder]) -> dict[str, np.ndarray]:
    rows, claims = [row for row in written("fit") if not conversation.FIGURE.search(row[1])], claims_of(data, False)
    texts = [text for _, text, _ in rows] + claims
    facts = np.array([fact for *_, fact in rows] + [True] * len(claims))
    score, folds = scorer(texts), np.random.default_rng(0).integers(FOLDS, size=len(facts))

    def threshold(name: str, held_out: np.ndarray) -> float:
        own = held_out[: len(rows)]
        found = min(
            np.quantile(own[facts[: len(rows)]], MISSED_FACTS), np.quantile(held_out[len(rows) :], MISSED_CLAIMS)
        )
        report(f"{name}, out of fold", rows, own < found)
        print(f"claims taken for conversation: {(held_out[len(rows) :] < found).sum()} of {len(claims)}")
        return float(found)

    scores = np.zeros(len(facts))
    for fold in range(FOLDS):
        scores[folds == fold] = score(*fit(score, facts, folds != fold)).numpy()[folds == fold]
    shift, (ngrams, bias) = threshold("n-grams", scores), fit(score, facts, folds >= 0)
    arrays = {"ngrams": ngrams[:, 0].half().numpy(), "bias": bias.numpy() - shift}
    for name, encoder in encoders.items():
        vectors = np.array([probing.sentence_vector(encoder, text) for text in texts])
        features, model = np.column_stack([vectors, scores - shift]), LogisticRegression(C=30, max_iter=1000)
        held_out = cross_val_predict(model, features, facts, cv=PredefinedSplit(folds), method="decision_function")
        intercept = model.fit(features, facts).intercept_ - threshold(name, held_out)
        arrays[probing.probe_name(encoder)] = np.append(model.coef_, intercept).astype(np.float32)
    return arrays


def measure(data: Path, scores: dict) -> None:
    rows, claims = written("test"), claims_of(data, True)
    for name, score in (scores | {"n-grams": conversation.fact_score, "stock refusals": lambda _: 1}).items():
        converses = partial(conversation.only_converses, score=score)
        report(name, rows, np.array([converses(text) for _, text, _ in rows]))
        print(f"claims taken for conversation: {sum(map(converses, claims))} of {len(claims)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of spectrum.jsonl")
    parser.add_argument("--test", action="store_true", help="measure the shipped weights, and leave them")
    arguments, encoders = parser.parse_args(), shipped_encoders()
    if arguments.test:
        measure(arguments.data, {name: probing.fact_scorer([one]) for name, one in encoders.items()})
    else:
        save_file(
            fit_all(arguments.data, encoders), Path(conversation.__file__).parents[1] / "data/conversation.safetensors"
        )


if __name__ == "__main__":
    main()
