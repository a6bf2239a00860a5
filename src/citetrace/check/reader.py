"""A model together with a way of reading."""

from collections.abc import Sequence

from citetrace.check.answers import Answer
from citetrace.check.readings import Reading
from citetrace.check.replay import Replayer
from citetrace.check.reread import Rereader, Store
from citetrace.check.settings import Extras, ReadingSettings, Reread
from citetrace.model.transformer import Transformer


class Reader:
    def __init__(
        self, model: Transformer, settings: ReadingSettings, extras: Extras | None = None, store: Store | None = None
    ) -> None:
        self.model = model
        self.settings = settings
        self.extras = extras or Extras()
        self.way = (
            Rereader(model, settings, store) if isinstance(settings, Reread) else Replayer(model, settings, self.extras)
        )

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """One reading for each citation of each answer."""
        return self.way.read(answers)
