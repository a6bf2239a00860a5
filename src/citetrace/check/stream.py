"""Guard an answer while it arrives: settle its sentences, check each once, and release the text that may be shown."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any

from citetrace.check.answers import Answer, RecordParser
from citetrace.check.display import OnFlag, join_parts, require_on_flag
from citetrace.check.guarded import Release, close_deltas
from citetrace.check.repair import cut_into_parts
from citetrace.check.result import Result
from citetrace.check.scorers.scorer import Findings
from citetrace.io.chat import text_of
from citetrace.io.records import Span
from citetrace.model.interruption import in_thread
from citetrace.text import settling
from citetrace.text.claims import parse_answer

# The whole text is parsed each time, so it must first grow by this share. That keeps the total cost linear.
_GROWTH = 1 / 200
_CHANGED = "later text changed a sentence that was already released, so the stream differs from this result"


@dataclass(frozen=True)
class _Settled:
    """The answer so far, with only the sentences that will not change; they end at `end`."""

    answer: Answer
    end: int
    is_whole: bool = False


class _Arrivals:
    """The text that has arrived."""

    def __init__(self, parser: RecordParser, fields: dict[str, Any]) -> None:
        self._parser, self._fields, self._text = parser, fields, ""
        self._count = self._parsed = self._quiet = 0  # of settled sentences; of characters parsed, and without an end
        self.finish()  # refuses bad sources at once

    def add(self, delta: Any) -> bool:
        """Add a delta, and say whether it is worth trying to `settle`."""
        self._text += text_of(delta)
        self._parser.limits.require("characters", len(self._text))
        grown = len(self._text) > self._parsed * (1 + _GROWTH)
        return grown and settling.may_have_ended(self._text, self._quiet)

    def settle(self) -> _Settled | None:
        """Give the settled sentences, if there are more than before."""
        self._parsed, text = len(self._text), settling.finished_words(self._text, self._parser.pattern)
        answer = self._parser.answer(self._fields | {"answer": text})
        ids, parsed, before = {source.id for source in answer.record.sources}, answer.parsed, self._count
        pattern, limits, sources = self._parser.pattern, self._parser.limits, answer.record.sources
        parse = partial(parse_answer, source_ids=ids, pattern=pattern, limits=limits, sources=sources)
        self._count = count = settling.count_settled(text, parsed, parse, before)
        if count == len(parsed.sentences) - 1:
            self._quiet = settling.last_letter(text, parsed)
        if count == before:
            return None
        mentions = [one for one in parsed.mentions if one.shown_at[1] <= parsed.sentences[count].extent.start]
        ends = [parsed.sentences[count - 1].extent.end, *(one.marker.end for one in mentions if one.marker)]
        draft = replace(parsed, sentences=parsed.sentences[:count], mentions=mentions)
        return _Settled(replace(answer, parsed=draft), max(ends))

    def finish(self) -> _Settled:
        """Give the whole answer."""
        return _Settled(self._parser.answer(self._fields | {"answer": self._text}), len(self._text), is_whole=True)


class StreamGuard:
    """Guards one answer. While a sentence is checked, the deltas are read up to the end of the next."""

    def __init__(
        self, parser: RecordParser, fields: dict[str, Any], check: Callable[[Answer, Findings], Result], on_flag: OnFlag
    ) -> None:
        require_on_flag(on_flag)
        self._arrivals, self._check, self._on_flag = _Arrivals(parser, fields), check, on_flag
        self._last, self._findings = self._arrivals.finish(), Findings()
        self._shown, self._changed = "", False

    def run(self, deltas: Iterable[Any]) -> Generator[Release, None, None]:
        """Check here, and read the deltas in another thread."""
        ready: SimpleQueue[_Settled | BaseException] = SimpleQueue()
        taken, stopped = threading.Semaphore(0), threading.Event()

        def read() -> None:
            try:
                for delta in deltas:
                    if self._arrivals.add(delta) and (settled := self._arrivals.settle()):
                        ready.put(settled)
                        taken.acquire()
                    if stopped.is_set():
                        getattr(deltas, "close", lambda: None)()
                        return
                ready.put(self._arrivals.finish())
            except BaseException as error:
                ready.put(error)
                getattr(deltas, "close", lambda: None)()

        threading.Thread(target=copy_context().run, args=[read], daemon=True).start()
        try:
            while not isinstance(settled := ready.get(), BaseException):
                taken.release()
                yield self._release(settled)
                if settled.is_whole:
                    return
            raise settled
        finally:
            stopped.set()
            taken.release()

    async def arun(self, deltas: AsyncIterable[Any]) -> AsyncGenerator[Release, None]:
        """Check in a thread, and read the deltas in another task."""
        ready: asyncio.Queue[_Settled | BaseException] = asyncio.Queue()

        async def read() -> None:
            try:
                async for delta in deltas:
                    if self._arrivals.add(delta) and (settled := await in_thread(self._arrivals.settle)):
                        ready.put_nowait(settled)
                        await ready.join()
                ready.put_nowait(await in_thread(self._arrivals.finish))
            except BaseException as error:
                ready.put_nowait(error)
                await close_deltas(deltas)

        reading = asyncio.create_task(read())
        try:
            while not isinstance(settled := await ready.get(), BaseException):
                ready.task_done()
                yield await in_thread(partial(self._release, settled))
                if settled.is_whole:
                    return
            raise settled
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    def _release(self, settled: _Settled) -> Release:
        """Check the sentences that are new, and give the text that they add."""
        answer, last = settled.answer, self._last
        self._findings = self._findings.carried(last.answer, answer)
        result = self._check(answer, self._findings)

        def shown(start: int) -> str:
            span = Span(start=start, end=settled.end)
            return join_parts(cut_into_parts(answer, result.citations, result.claims, span), self._on_flag)

        whole = shown(0)
        grew = whole.startswith(self._shown)
        text = whole.removeprefix(self._shown) if grew else shown(last.end)
        self._last, self._shown, self._changed = settled, whole, self._changed or not grew
        result = result.model_copy(update={"warnings": result.warnings + [_CHANGED] * self._changed})
        return Release(text=text, end=settled.end, result=result if settled.is_whole else None)
