"""Where a detector's models run, in what precision, and where their outputs are cached."""

from dataclasses import dataclass
from pathlib import Path

from citetrace.check.scorers.settings import Pinned
from citetrace.defaults import ATTENTION_MB
from citetrace.model.devices import encoder_precision
from citetrace.model.encoders import CrossEncoder, SentenceEncoder
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.model.transformer import Transformer


@dataclass(frozen=True)
class Runtime:
    """`Checker` describes the fields. With a `cache` folder, no model computes the same thing twice."""

    model: ModelSource | Transformer | None = None
    tokenizer: StockTokenizer | None = None
    device: str = "auto"
    precision: str | None = None
    attention_mb: float = ATTENTION_MB
    cache: Path | None = None

    @property
    def encoder_precision(self) -> str:
        """The precision of the verifier's models."""
        return encoder_precision(self.precision, self.device)

    def cross_encoder(self, model: Pinned) -> CrossEncoder:
        """Load an entailment model."""
        precision = self.encoder_precision
        return CrossEncoder(model.name, model.revision, device=self.device, precision=precision, cache=self.cache)

    def sentence_encoder(self, model: Pinned) -> SentenceEncoder:
        """Load the model that finds evidence."""
        precision = self.encoder_precision
        return SentenceEncoder(model.name, model.revision, device=self.device, precision=precision, cache=self.cache)

    def language_model(self, name: str, revision: str | None = None, precision: str = "float32") -> Transformer:
        """Load the language model that the user chose, or else the one that the arguments name."""
        if isinstance(self.model, Transformer):
            return self.model
        return load(
            name if self.model is None else self.model,
            tokenizer=self.tokenizer,
            revision=revision if self.model in (None, name) else None,
            device=self.device,
            precision=self.precision or precision,
            attention_mb=self.attention_mb,
        )
