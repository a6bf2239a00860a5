"""Write many reports at once, and hand them on in order as they grow."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from citetrace.check.generation.decoder import ConstrainedDecoder, Decoder, DecodingSettings
from citetrace.check.generation.draft import Draft, LiveChecker, Report
from citetrace.check.scorers.replay import ReplayScorer
from citetrace.check.scorers.settings import Replay
from citetrace.defaults import REPORT_PROMPT
from citetrace.io.records import Failure, Question, Record
from citetrace.model.kv_cache import advance
from citetrace.model.tokens import transcribe
from citetrace.model.transformer import Transformer
from citetrace.text.markers import find_markers

# For the marker that closes a sentence cut short by the limit.
_RESERVED_TOKENS = 16
_SHORTEST_REPORT = 16


@dataclass(frozen=True)
class Begun:
    """Announces the record whose text follows."""

    record: Record


Event = Begun | str | Report | Failure


def write_reports(
    model: Transformer,
    questions: Iterable[Question | Failure],
    style: DecodingSettings,
    *,
    batch_size: int,
    checker: LiveChecker | None = None,
) -> Iterator[Event]:
    """Yield, for each question in turn, `Begun`, its text in pieces, and its `Report`; or only a `Failure`.

    A finished report makes room for the next at once.
    """
    replayer = ReplayScorer(model, Replay())
    waiting = (q if isinstance(q, Failure) else _begin(q, model, style, replayer, checker) for q in questions)
    queue: deque[Draft | Failure] = deque()
    active: list[Draft] = []
    announced = None
    while True:
        while len(active) < batch_size and (item := next(waiting, None)):
            queue.append(item)
            active += [item] if isinstance(item, Draft) else []
        while queue:
            if isinstance(first := queue[0], Failure):
                yield first
            else:
                if first is not announced:
                    announced = first
                    yield Begun(first.record)
                if text := first.take_text():
                    yield text
                if first.report is None:
                    break
                yield first.report
            queue.popleft()
        if not active:
            return
        for draft, logits in zip(active, advance(model, [draft.feed() for draft in active]), strict=True):
            draft.step(logits)
        active = [draft for draft in active if draft.report is None]


def _begin(
    question: Question, model: Transformer, style: DecodingSettings, replayer: ReplayScorer, checker: LiveChecker | None
) -> Draft | Failure:
    def failure(cause: str) -> Failure:
        return Failure(id=question.id, error=f"{question.id}: {cause}")

    record = Record(**question.model_dump(include={"id", "question", "sources"}), answer="", prompt=question.own_prompt)
    if not record.prompt_is_usable:
        return failure("its prompt is not valid text")
    record = record.model_copy(update={"prompt": transcribe(record, model.tokenizer, REPORT_PROMPT).prompt_text})
    transcript = transcribe(record, model.tokenizer, REPORT_PROMPT)
    if not (sources := list(transcript.source_starts)):
        return failure("its prompt holds no source's text; leave `prompt` out to have one written")
    prompt = transcript.prompt.ids
    room = model.window - len(prompt) - _RESERVED_TOKENS
    if room < _SHORTEST_REPORT:
        return failure(f"its prompt of {len(prompt):,} tokens leaves no room in the model's window of {model.window:,}")
    style = replace(style, max_tokens=min(style.max_tokens, room))
    if not style.constrained:
        return Draft(record, prompt, Decoder(model, style, prompt), replayer, checker, model.window)
    if unfit := [source for source in sources if not _fits_a_marker(source)]:
        return failure(f"the source id {unfit[0]!r} cannot stand in a marker")
    return Draft(record, prompt, ConstrainedDecoder(model, style, prompt, sources), replayer, checker, model.window)


def _fits_a_marker(source: str) -> bool:
    marker = f"[Source: {source}]"
    return [cited.source for found in find_markers(marker, {source}) for cited in found.cited] == [source]
