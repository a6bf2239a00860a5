"""Small networks on an entailment model's frozen states: is a claim faulty, in what way, and in which words?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, logsigmoid

from citetrace.check.result import Kind
from citetrace.errors import CitetraceError
from citetrace.io.arrays import Array

KINDS: tuple[Kind, ...] = get_args(Kind)

# Among the five layers that an encoder keeps. The verdict forms in the last ones; the earlier ones still show
# which words have a counterpart in the premise.
_LATE, _EARLY, _MIDDLE = slice(2, None), 0, 2
_WIDTH = 64
_INPUT_DROPOUT, _POOLED_DROPOUT = 0.3, 0.2


@dataclass(frozen=True)
class ProbeInput:
    """What the entailment model and the rules on words and numbers made of one pair."""

    states: NDArray[np.float16]  # [layers, the claim's tokens, hidden]
    summary: NDArray[np.float16]  # [layers, hidden], at the first token
    log_odds: Array  # [2], of entailment and of contradiction
    text: Array  # signals that need no model

    def by_token(self) -> Tensor:
        """Stack the first token's states and the claim's: [1 + tokens, late layers * hidden]."""
        states = np.concatenate([self.summary[_LATE, None], self.states[_LATE]], axis=1)
        return torch.from_numpy(states).transpose(0, 1).flatten(1)

    def scalars(self) -> Array:
        """Join the log-odds and the text's signals."""
        return np.concatenate([self.log_odds, self.text])

    def pooled(self) -> Array:
        """Pool the states for the linear probe: [3 * hidden + scalars]."""
        means = self.states[[_EARLY, _MIDDLE]].mean(axis=1, dtype=np.float32)
        return np.concatenate([*means, self.summary[_MIDDLE], self.scalars()], dtype=np.float32)


class ProbeOutput(NamedTuple):
    """A probe's prediction for one pair."""

    faults: Array  # [2]: log-odds that the citation is false, and that something in the claim is unsupported
    kinds: Array  # logits in the order of KINDS
    doubt: Array  # [tokens], probabilities
    state: Array  # the networks' last hidden layers, end to end, which `fit --from` learns from


class ProbeNetwork(nn.Module):
    """A hidden layer on each token, pooled by mean and maximum, and a second one on the pool."""

    def __init__(self, states: int, scalars: int) -> None:
        super().__init__()
        self.token, self.first = nn.Linear(states, _WIDTH), nn.Linear(states, _WIDTH // 2)
        self.doubt = nn.Linear(_WIDTH, 1)
        self.mix = nn.Linear(_WIDTH * 5 // 2 + 2 + scalars, _WIDTH)
        self.out, self.skip = nn.Linear(_WIDTH, 2 + len(KINDS)), nn.Linear(scalars, 2 + len(KINDS))

    def forward(self, by_token: Sequence[Tensor], scalars: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give logits of faults and kinds, [claims, 5], and of doubt, [all their tokens]; and the last hidden layer."""
        tokens, first = torch.cat([one[1:] for one in by_token]), torch.stack([one[0] for one in by_token])
        lengths = torch.tensor([len(one) - 1 for one in by_token])
        # One mask for all the tokens of a batch costs far less than one each.
        mask = dropout(tokens.new_ones(tokens.shape[1]), _INPUT_DROPOUT, self.training)
        hidden = self._project(self.token, tokens, mask)
        doubt = self.doubt(hidden)
        pooled = [
            torch.segment_reduce(torch.cat([hidden, doubt.sigmoid()], dim=1), "mean", lengths=lengths),
            torch.segment_reduce(torch.cat([hidden, doubt / 3], dim=1), "max", lengths=lengths),
            self._project(self.first, first, mask),
        ]
        mixed = self.mix(torch.cat([dropout(torch.cat(pooled, dim=1), _POOLED_DROPOUT, self.training), scalars], dim=1))
        state = gelu(mixed)
        return self.out(state) + self.skip(scalars), doubt[:, 0], state

    @staticmethod
    def _project(layer: nn.Linear, states: Tensor, mask: Tensor) -> Tensor:
        """Scaled down, so that thousands of inputs can share a learning rate with the small layers."""
        product = states @ (layer.weight.to(states.dtype) * mask).T
        return gelu(product.float() * 8 * states.shape[1] ** -0.5 + layer.bias)


class Probe(nn.Module):
    """A network and a linear probe for each fold of the training data, averaged.

    A citation is false if the networks find a fault, or the linear probe finds no support. The labels on support are
    too noisy for a network, and contradictions too subtle for a linear probe.
    """

    state_mean: Tensor
    state_scale: Tensor
    scalar_mean: Tensor
    scalar_scale: Tensor

    def __init__(self, states: int, scalars: int, folds: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(ProbeNetwork(states, scalars) for _ in range(folds))
        self.no_support = nn.Linear(states + scalars, folds)
        for name, shape in {"state": (2, states), "scalar": (scalars,)}.items():  # 2: the first token, and the others
            self.register_buffer(f"{name}_mean", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))

    def standardise(self, one: ProbeInput) -> tuple[Tensor, Tensor]:
        """Give a network's two inputs."""
        by_token = one.by_token().float()
        rows = torch.arange(len(by_token)).clamp(max=1)
        scalars = (torch.from_numpy(one.scalars()) - self.scalar_mean) * self.scalar_scale
        return (by_token - self.state_mean[rows]) * self.state_scale[rows], scalars

    @torch.inference_mode()
    def predict(self, one: ProbeInput, fold: int | None = None) -> ProbeOutput:
        """Average the folds' predictions, or give that of the one network that never saw `fold`."""
        folds = slice(None) if fold is None else slice(fold, fold + 1)
        by_token, scalars = self.standardise(one)
        outputs = [network([by_token], scalars[None]) for network in list(self.networks)[folds]]
        each_logits, each_doubt, states = map(torch.stack, zip(*outputs, strict=True))
        logits, doubt = each_logits.mean(dim=0), each_doubt.mean(dim=0)
        no_support = self.no_support(torch.from_numpy(one.pooled()))[folds].mean()
        neither = logsigmoid(-logits[0, 0]) + logsigmoid(-no_support)
        citation = (-neither).expm1().log()
        faults = torch.stack([citation, logits[0, 1]])
        return ProbeOutput(faults.numpy(), logits[0, 2:].numpy(), doubt.sigmoid().numpy(), states.flatten().numpy())


def save_probes(probes: Mapping[int, Probe]) -> bytes:
    """Write each entailment model's probe as safetensors, the networks in half precision."""
    return save(
        {
            f"{index}.{name}": weight.half() if name.startswith("networks") else weight
            for index, probe in probes.items()
            for name, weight in probe.state_dict().items()
        }
    )


def load_probes(content: bytes) -> dict[int, Probe]:
    """Read what `save_probes` wrote."""
    by_model: dict[int, dict[str, Tensor]] = {}
    probes = {}
    try:
        for key, weight in load(content).items():
            index, _, name = key.partition(".")
            by_model.setdefault(int(index), {})[name] = weight
        for model, weights in by_model.items():
            with torch.random.fork_rng(devices=[]):  # making layers must not move the caller's random numbers
                probe = Probe(
                    weights["state_mean"].shape[1], len(weights["scalar_mean"]), len(weights["no_support.bias"])
                )
            probe.load_state_dict(weights)
            probes[model] = probe.eval()
    except (KeyError, RuntimeError, SafetensorError, ValueError):
        raise CitetraceError("the detector is damaged: its probes cannot be read") from None
    return probes
