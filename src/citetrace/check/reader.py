"""A model together with a way of reading."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from citetrace.batching import batched
from citetrace.check.readings import Answer, Reading
from citetrace.check.replay import Replayer
from citetrace.check.reread import Rereader
from citetrace.check.settings import Extras, ReadingSettings, Reread
from citetrace.model.transformer import Transformer
from citetrace.records import Failure

# Enough text to fill several forward passes, and little enough that results keep flowing.
_BATCH_CHARACTERS = 16_000
_RECORD_OVERHEAD = 200

_Item = TypeVar("_Item", bound=Answer | Failure)


class Reader:
    def __init__(self, model: Transformer, settings: ReadingSettings, extras: Extras | None = None) -> None:
        self.model = model
        self.settings = settings
        self.extras = extras or Extras()
        self._way = (
            Rereader(model, settings) if isinstance(settings, Reread) else Replayer(model, settings, self.extras)
        )

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """One reading for each citation of each answer."""
        return self._way.read(answers)

    @staticmethod
    def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
        return batched(items, _characters, _BATCH_CHARACTERS)


def _characters(item: Answer | Failure) -> int:
    if isinstance(item, Failure):
        return _RECORD_OVERHEAD
    return _RECORD_OVERHEAD + len(item.record.answer) + sum(len(source.text) for source in item.record.sources)
