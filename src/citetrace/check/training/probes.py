"""Train a probe: for each fold, a network and a linear probe on the other folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from citetrace.check.result import Kind
from citetrace.check.scorers.probe import KINDS, Probe, ProbeInput, ProbeNetwork
from citetrace.check.scorers.verifier import Verification
from citetrace.check.training.dataset import UNKNOWN, LabelledQuery
from citetrace.model.kernels import has_fast_bfloat16

# An untyped span that takes this share of a claim's words leaves nothing of it supported.
_NEARLY_ALL = 0.8

_LEAST_STEPS, _BATCH = 60, 32
# A probe on few states learns slowly, and overfits late.
_EPOCHS, _NARROW_EPOCHS, _NARROW_STATES = 4, 10, 2048
_LEARNING_RATE, _WEIGHT_DECAY = 1e-3, 0.1
_KIND_WEIGHT = 0.3
# A supported sentence is a good citation too, but there are many, and no bad ones to go with them.
_IMPLIED_WEIGHT = 0.1
# For the linear probe: its penalty; the scale of the few scalars beside thousands of states; and the weight of
# citations whose faults have a known kind. Those were made on purpose, and are easier than the ones that occur.
_PENALTY, _SCALAR_SCALE, _MADE_WEIGHT = 1500.0, 8.0, 0.1
_SAMPLED_FOR_SCALE = 2000


@dataclass(frozen=True)
class ProbeTarget:
    """What a probe should say of a case. Any label may be UNKNOWN."""

    citation: int
    claim: int
    kind: int  # an index into KINDS
    tokens: NDArray[np.int_]  # 1 for each token in an unsupported span
    implied: bool  # whether the citation's label only follows from the claim's
    has_spans: bool  # whether its record is labelled span by span


def target_of(case: LabelledQuery, read: Verification) -> ProbeTarget:
    """Derive the kind and the tokens' labels from the record's unsupported spans."""
    tokens = np.full(len(read.word_of_token), 0 if case.claim == 0 else UNKNOWN)
    citation = 0 if case.claim == 0 else case.citation  # a supported sentence is also a good citation
    origin = {"implied": case.citation == UNKNOWN, "has_spans": case.record.unsupported_spans is not None}
    spans = [
        (span, inside)
        for span in case.record.unsupported_spans or ()
        if case.claim == 1 and any(inside := [span.start < end and start < span.end for start, end in read.words])
    ]
    if not spans:
        return ProbeTarget(citation, case.claim, UNKNOWN, tokens, **origin)
    doubted = np.any([inside for _, inside in spans], axis=0)
    types = ["contradicted" if "conflict" in str(span.type).lower() else span.type for span, _ in spans]
    by_extent: Kind = "unsupported" if doubted.mean() >= _NEARLY_ALL else "partly_supported"
    kind = next((index for index, kind in enumerate(KINDS) if kind in types), KINDS.index(by_extent))
    return ProbeTarget(
        citation, 1, kind, np.where(read.word_of_token < 0, UNKNOWN, doubted[read.word_of_token]), **origin
    )


@dataclass(frozen=True)
class TrainingRow:
    """One example for a probe, with the dataset and fold that it belongs to."""

    input: ProbeInput
    target: ProbeTarget
    dataset: str
    fold: int


def train_probe(rows: Sequence[TrainingRow], folds: int, prevalence: float | None) -> Probe:
    """Train a probe. A `prevalence` replaces each dataset's share of faults, so that style cannot stand for it."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        probe = Probe(rows[0].input.by_token().shape[1], len(rows[0].input.scalars()), folds)
        _set_scales(probe, [row.input for row in rows[:: 1 + len(rows) // _SAMPLED_FOR_SCALE]])
        dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
        inputs = [(states.to(dtype), scalars) for states, scalars in (probe.standardise(row.input) for row in rows)]
        labels = np.array([[row.target.citation, row.target.claim] for row in rows])
        weights = (labels != UNKNOWN) * np.array([[_IMPLIED_WEIGHT if row.target.implied else 1, 1] for row in rows])
        offsets = _offsets(rows, labels, weights == 1, prevalence)
        faults = torch.tensor(np.stack([labels.clip(0), weights, offsets], axis=1), dtype=torch.float32)
        for fold, network in enumerate(probe.networks):
            assert isinstance(network, ProbeNetwork)
            _train(network, [index for index, row in enumerate(rows) if row.fold != fold], inputs, faults, rows)
    _fit_no_support(probe, rows)
    return probe.eval()


def _set_scales(probe: Probe, inputs: Sequence[ProbeInput]) -> None:
    by_token = [one.by_token().float() for one in inputs]
    states = torch.stack([one[0] for one in by_token]), torch.cat([one[1:] for one in by_token])
    scalars = torch.from_numpy(np.stack([one.scalars() for one in inputs]))
    probe.state_mean, probe.scalar_mean = torch.stack([one.mean(dim=0) for one in states]), scalars.mean(dim=0)
    probe.state_scale, probe.scalar_scale = torch.stack([_scale(one) for one in states]), _scale(scalars)


def _scale(columns: Tensor) -> Tensor:
    spread = columns.std(dim=0)
    return torch.where(spread > 1e-4, 1 / spread, 0)


def _offsets(
    rows: Sequence[TrainingRow], labels: NDArray[np.int_], labelled: NDArray[np.bool_], prevalence: float | None
) -> NDArray[np.float64]:
    """Give what is added to each logit in training alone: the log-odds of its dataset, less the prevalence's."""
    offsets, datasets = np.zeros(labels.shape), np.array([row.dataset for row in rows])
    for dataset, head in ((name, head) for name in set(datasets) for head in range(2) if prevalence):
        own = labels[(datasets == dataset) & labelled[:, head], head]
        if 0 < own.sum() < len(own):
            offsets[datasets == dataset, head] = logit(own.mean()) - logit(prevalence)
    return offsets


def _train(
    network: ProbeNetwork,
    seen: list[int],
    inputs: list[tuple[Tensor, Tensor]],
    faults: Tensor,
    rows: Sequence[TrainingRow],
) -> None:
    """`faults` is [rows, label or weight or offset, citation or claim]."""
    epochs = _NARROW_EPOCHS if network.token.in_features < _NARROW_STATES else _EPOCHS
    epochs = max(epochs, _LEAST_STEPS * _BATCH // len(seen))
    batches = [batch for _ in range(epochs) for batch in torch.tensor(seen)[torch.randperm(len(seen))].split(_BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, total_steps=len(batches), pct_start=0.1, anneal_strategy="linear"
    )
    for batch in batches:
        logits, doubt, _ = network([inputs[at][0] for at in batch], torch.stack([inputs[at][1] for at in batch]))
        labels, weights, offsets = faults[batch].unbind(1)
        kinds = torch.tensor([rows[at].target.kind for at in batch])
        tokens = torch.from_numpy(np.concatenate([rows[at].target.tokens for at in batch])).float()
        loss = binary_cross_entropy_with_logits(logits[:, :2] + offsets, labels, weights, reduction="sum")
        loss += _KIND_WEIGHT * cross_entropy(logits[:, 2:], kinds, ignore_index=UNKNOWN, reduction="sum")
        loss = loss / _BATCH + binary_cross_entropy_with_logits(doubt, tokens.clamp(0), (tokens != UNKNOWN).float())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


def _fit_no_support(probe: Probe, rows: Sequence[TrainingRow]) -> None:
    """A logistic regression on citations that are good or lack support. Contradictions are left to the networks."""
    unsupported = KINDS.index("unsupported")
    used = [
        row
        for row in rows
        if row.target.citation == 0 or (row.target.citation == 1 and row.target.kind in (UNKNOWN, unsupported))
    ]
    pooled = torch.from_numpy(np.stack([row.input.pooled() for row in used]))
    mean, scale = pooled.mean(dim=0), _scale(pooled)
    scale[-len(probe.scalar_mean) :] *= _SCALAR_SCALE
    columns, labels = ((pooled - mean) * scale).numpy(), np.array([row.target.citation for row in used])
    weights = np.array([_MADE_WEIGHT if row.target.has_spans else 1 for row in used])
    with torch.no_grad():
        for fold in range(len(probe.networks)):
            seen = np.array([row.fold != fold for row in used])
            if len(set(labels[seen])) < 2:
                probe.no_support.weight[fold], probe.no_support.bias[fold] = 0, logit(1 / (2 + seen.sum()))
                continue
            fitted = LogisticRegression(C=1 / _PENALTY, max_iter=300).fit(columns[seen], labels[seen], weights[seen])
            probe.no_support.weight[fold] = torch.from_numpy(fitted.coef_[0]) * scale
            probe.no_support.bias[fold] = fitted.intercept_.item() - probe.no_support.weight[fold] @ mean
