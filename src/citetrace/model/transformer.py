"""Run a causal language model on packed sequences, recording and patching its attention and residual stream."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError, DeviceMemoryError
from citetrace.io.batching import batched
from citetrace.model import attention, weights
from citetrace.model.anatomy import find_final_norm, find_stack, share_weights
from citetrace.model.blocks import find_blocks
from citetrace.model.edits import Edit, editing, is_edited
from citetrace.model.interruption import forward_pass, within_memory
from citetrace.model.kernels import use_onednn
from citetrace.model.residuals import SITES, ResidualTap
from citetrace.model.runs import Output, Past, Run, Site, States
from citetrace.model.tokens import Tokenizer

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

PASS_TOKENS = 1024
_LOGITS_AT_ONCE = 1 << 24
_PROBE_TOKENS = (0, 1, 2)


class Transformer:
    """Runs a copy of the given model that shares its weights; the original is never changed or hooked.

    `attention_mb` bounds the attention weights in memory at one time: a quarter for the rows
    being computed, and the rest for rows that a caller keeps (see `can_keep`).
    """

    def __init__(
        self,
        model: "PreTrainedModel",
        tokenizer: "PreTrainedTokenizerBase",
        *,
        name: str,
        revision: str | None = None,
        attention_mb: float = ATTENTION_MB,
    ) -> None:
        if is_edited(model):
            raise CitetraceError("a fix is applied to this model; pass the model as it is, and the fix as `steer`")
        config = model.config.get_text_config()
        self.edit: Edit | None = None
        self.name = name
        self.revision = revision
        self._attention_bytes = int(attention_mb * 2**20)
        self.stock_tokenizer = tokenizer
        self.tokenizer = Tokenizer(tokenizer)
        self._logit_rows = max(1, _LOGITS_AT_ONCE // self.tokenizer.size)
        self.precision = str(model.dtype).removeprefix("torch.")
        self.window: int = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        rope = getattr(config, "rope_parameters", None) or {}
        # Past its original length, LongRoPE encodes every position anew, so no cache or shared pass would be valid.
        self.window_is_capped = rope.get("rope_type") == "longrope"
        if self.window_is_capped:
            self.window = rope.get("original_max_position_embeddings", self.window)
        self._lock = threading.RLock()
        self._final_norm: nn.Module | None = None
        with looking_inside(name):
            self.device = weights.working_device(model)
            self.stock = share_weights(model)
            self._model = share_weights(model)
            self._placed = (self._model.device, self._model.dtype)
            self._model.config._attn_implementation = attention.register()
            use_onednn(self._model)
            stack = find_stack(self._model)
            self.layers = len(stack)
            self.blocks = find_blocks(stack, self._attention_modules, len(_PROBE_TOKENS))
            # Without its blocks a model is just its output head, with the family's own scale or cap.
            self._head = share_weights(self._model, without=stack)
        self.heads: int = config.num_attention_heads
        self.hidden_size: int = config.hidden_size
        # Whether a state is the sum of the embedding and the updates below it; and whether those can be read at all.
        self.adds_updates = all(block.additive for block in self.blocks)
        self._at_branches = not self.adds_updates and all(block.branches for block in self.blocks)
        self.separates_updates = self.adds_updates or self._at_branches

    def run(self, runs: Iterable[Run], pass_tokens: int = PASS_TOKENS) -> list[Output]:
        """Run the sequences, as many to a forward pass as fit. None affects another."""
        with torch.no_grad():
            passes = batched(runs, lambda run: len(run.tokens), pass_tokens)
            return [output for batch in passes for output in self._forward(batch)]

    def gradients(self, run: Run, objective: Callable[[Tensor], Tensor]) -> tuple[States, dict[Site, Tensor]]:
        """Give the states at `run.states_at`, and the gradient there of `objective(the last token's logits)`."""
        with torch.inference_mode(False), torch.enable_grad(), within_memory():
            shape = (len(SITES), self.layers, len(run.states_at), self.hidden_size)
            probes = torch.zeros(shape, device=self.device, requires_grad=True)
            (output,) = self._forward([run], probes)
            (found,) = torch.autograd.grad(objective(self.logits(output.final[-1:])[0]), probes)
        return output.states, dict(zip(SITES, found, strict=True))

    def differentiable(self, runs: Sequence[Run]) -> list[Output]:
        """Run the sequences in one pass that autograd may record."""
        return self._forward(runs)

    @contextmanager
    def edited(self, edit: Edit) -> Iterator[None]:
        """Put an edit in force, for every thread. A past or a cache is valid only on the side where it was made."""
        with editing(self._model, edit), editing(self.stock, edit):
            self.edit = edit
            try:
                yield
            finally:
                self.edit = None

    def first_layers(self, layers: int) -> "Transformer":
        """Make a model of the first blocks alone, sharing their weights."""
        shortened = share_weights(self.stock)
        del find_stack(shortened)[layers:]
        config = shortened.config.get_text_config()
        if kinds := getattr(config, "layer_types", None):
            config.layer_types = kinds[:layers]
        config.num_hidden_layers = layers
        megabytes = self._attention_bytes / 2**20
        return Transformer(shortened, self.stock_tokenizer, name=self.name, attention_mb=megabytes)

    @property
    def location(self) -> str:
        """A name that finds the model from any folder."""
        return str(Path(self.name).resolve()) if Path(self.name).is_dir() else self.name

    def can_keep(self, rows: int, keys: int) -> bool:
        """Say whether this many attention rows, for every head of every layer, fit in the budget."""
        return self.layers * self.heads * rows * keys * 4 <= self._attention_bytes * 3 // 4

    @within_memory()
    def logits(self, final: Tensor) -> Tensor:
        """Apply the output head: [positions, hidden] to [positions, vocabulary], in float32."""
        head: Any = self._head.get_output_embeddings()
        token, grad = torch.zeros(1, 1, dtype=torch.long, device=self.device), final.requires_grad
        with self._lock, torch.set_grad_enabled(grad), head.register_forward_pre_hook(lambda *_: (final[None],)):
            logits: Tensor = self._head(input_ids=token, use_cache=False).logits
        return logits[0].float()

    @torch.no_grad()
    def lens(self, states: Tensor) -> Tensor:
        """Apply the logit lens, head(final_norm(states)): [rows, hidden] to [rows, vocabulary]."""
        if self._final_norm is None:
            self._final_norm = self._find_final_norm()
        return self.logits(self._final_norm(states.to(self._model.dtype)))

    def _find_final_norm(self) -> nn.Module:
        (output,) = self.run([Run([0, 1], states_at=[1])])
        if output.states.after[-1].equal(output.final[1:].float()):  # each block ends in a norm of its own
            return nn.Identity()
        with self._lock:
            norm = find_final_norm(self._head, lambda: self.logits(output.final))
            normalised = norm(output.states.after[-1].to(output.final))
        if not torch.allclose(normalised, output.final[1:], rtol=0.02, atol=0.02, equal_nan=True):
            raise CitetraceError(f"cannot find the final norm of {self.name}, which the logit lens needs")
        return norm

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        """The tokens that end a reply: the model's own, and every control token."""
        ends = self.stock.generation_config.eos_token_id
        return self.tokenizer.special | set([ends] if isinstance(ends, int) else ends or [])

    def distributions(self, final: Tensor) -> Iterator[Tensor]:
        """Yield the next token's log-probabilities after `final`, [a few positions, vocabulary] at a time."""
        for states in final.split(self._logit_rows):
            yield self.logits(states).log_softmax(-1)

    def log_probabilities(self, final: Tensor, tokens: Tensor) -> Tensor:
        """Compute log p(token | final) for `tokens`, [positions, choices]."""
        parts = zip(self.distributions(final), tokens.split(self._logit_rows), strict=False)
        return torch.cat([scores.gather(-1, wanted.to(scores.device)) for scores, wanted in parts])

    @cached_property
    def fingerprint(self) -> str:
        """A hash that identifies the weights and chat template, wherever they were loaded from."""
        digest = hashlib.sha256(repr(self.tokenizer.frame).encode())
        for signs in weights.signs(self.stock):
            digest.update(signs)
        if self._at_branches:  # so that nothing is used that was fitted to this model's differences of states
            digest.update(b"branches")
        return digest.hexdigest()[:16]

    @cached_property
    def checksum(self) -> str:
        """A hash of all that a signal depends on: every weight at its precision, the config and the tokenizer."""
        ignored = ("_name_or_path", "transformers_version")
        settings = {key: value for key, value in self.stock.config.to_dict().items() if key not in ignored}
        written = json.dumps(settings, sort_keys=True, default=str)
        parts = [self.fingerprint, weights.crc(self.stock), written, self.tokenizer.to_json()]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _forward(self, runs: Sequence[Run], probes: Tensor | None = None) -> list[Output]:
        # A gate needs the true state at its layer, which a patch above it does not supply.
        highest = self.edit.gate.layer + 1 if self.edit and self.edit.gate else self.layers
        first = min(run.first_layer if run.first_layer <= highest else 0 for run in runs)
        packed = attention.PackedAttention(runs, self.layers, self.device, self._attention_bytes // 4, first)
        tap = ResidualTap(runs, packed.offsets, self.layers, probes, at_branches=self._at_branches)
        with forward_pass(), self._lock, tap.attached(self.blocks), ExitStack() as skipped:
            for block in self.blocks[: packed.first_layer]:
                skipped.enter_context(block.skipped())
            final = self._final_states(packed)
        own = [slice(*bounds) for bounds in pairwise(packed.offsets)]
        return [
            Output(
                final=final[own[index]],
                states=states,
                watched=[buffer.stacked() for buffer in packed.watched[index]],
                past=Past(packed.keys[index].items, packed.values[index].items) if run.remember else None,
                stream=None if run.stream_after is None else tap.streams[run.stream_after][own[index]],
            )
            for index, (run, states) in enumerate(zip(runs, tap.states(), strict=True))
        ]

    def _final_states(self, packed: attention.PackedAttention) -> Tensor:
        if (self._model.device, self._model.dtype) != self._placed:
            raise CitetraceError("the model has changed its device or precision; make a new Checker or Tracer")
        captured = []

        def skip_logits(_: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor]:
            captured.append(args[0][0])
            return (args[0][:, :0],)

        tokens = torch.tensor([[token for run in packed.runs for token in run.tokens]], device=self.device)
        mask = torch.ones_like(tokens)  # or transformers would infer a packing of its own from the positions
        head: Any = self._model.get_output_embeddings()
        previous = attention.current.set(packed)
        try:
            with head.register_forward_pre_hook(skip_logits):
                self._model(input_ids=tokens, position_ids=packed.positions[None], attention_mask=mask, use_cache=False)
        finally:
            attention.current.reset(previous)
        return captured[0]

    @torch.no_grad()
    def _attention_modules(self) -> list[nn.Module]:
        packed = attention.PackedAttention([Run(_PROBE_TOKENS)], self.layers, self.device, self._attention_bytes // 4)
        self._final_states(packed)
        return packed.modules


@contextmanager
def looking_inside(name: str) -> Iterator[None]:
    """Turn a failure in the first passes through a model into a refusal. A lack of memory is not the model's fault."""
    try:
        with within_memory():
            yield
    except DeviceMemoryError:
        raise
    except CitetraceError as error:
        raise CitetraceError(f"cannot look inside {name}: {error}") from error
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = f"it does not run on transformers' attention interface ({error})"
        raise CitetraceError(f"cannot look inside {name}: {cause}") from error


@torch.no_grad()
def embed(model: Transformer, prompts: Sequence[Sequence[int]]) -> Tensor:
    """Look up the embeddings of prompts of one length, [prompts, tokens, hidden] in float32."""
    table: Any = model.stock.get_input_embeddings()
    return torch.as_tensor(table(torch.tensor(prompts, device=model.device))).float()


@within_memory()
def next_logits(model: Transformer, embeddings: Tensor) -> Tensor:
    """Run the model on embeddings, and return the next token's logits, [prompts, vocabulary]."""
    output = model.stock(inputs_embeds=embeddings.to(model.stock.dtype), use_cache=False, logits_to_keep=1)
    return torch.as_tensor(output.logits[:, -1]).float()
