"""Streams and async checks, with a verifier that is a tiny random model."""

import asyncio
import random
import threading
from concurrent.futures import CancelledError
from itertools import count, pairwise

import pytest
from openai.types.chat import ChatCompletionChunk

from citetrace import Checker, CitetraceError
from citetrace.check import answers as parsing
from citetrace.check.scorers.verifier import Verifier
from citetrace.model.interruption import pause

A, B = "The house table window garden book water", "The river money forest trunk tree bank"
X = "Purple zebras juggle quietly"
SOURCES = [f"The drug town firm. {A}.", f"{B}.", "The car place person food."]

MARKERS = ["", "", " [1]", " [2]", "[1][3]", " [9]", " [1, 2]", " [Source: 1]", " (see Source 2)", "²", " [1] and [2]"]
MARKERS += [' [2](http://a.example/b.c "A. B")', " 【1†a】", " <co>1</co>", ", as stated in Source 1", " [1]-[3]"]
MARKERS += [" [cite: 2]", " \ue200cite\ue2021\ue201", " [Data: Reports (1, +more)]", " ##2$$", " $[0,1]$", " x[0]"]
OPENINGS = ["", "", "", "- ", "2. ", "## ", "> ", "[1] ", "According to Source 2, ", "**", '"', "(", "Dr. ", "`", "| "]
CLOSINGS = [".", ".", ".", "!", "?", ":", "", "。", ".**", '."', ".)", ".`", " |", " e.g.", "...", ". 🎉"]
GAPS = [" ", " ", " ", "\n", "\n\n", "\r\n", "", "\n---\n", "\n|---|\n", "\n```\nx = y[1]. Then z.\n```\n", "\n```\n"]
GAPS += ["\n\nSources:\n", "\n[1]\n", "\n[2]: http://a.example\n", "\n$$\n", "<tool_call>A. B.</tool_call>", " $"]


def random_answer(chance):
    text = ""
    for _ in range(chance.randint(2, 6)):
        end = [chance.choice(MARKERS), chance.choice(CLOSINGS)]
        chance.shuffle(end)
        words = chance.choice([A, A, B, X, X, "I don't know", "灯塔很高", f"It's {B}"])
        text += chance.choice(OPENINGS) + words + "".join(end) + chance.choice(GAPS)
    return text


def cut_at_random(text, chance):
    share = chance.choice([1, 0.3, 0.05])
    cuts = [0, *(at for at in range(1, len(text)) if chance.random() < share), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


async def flowing(deltas):
    for delta in deltas:
        yield delta


@pytest.fixture(scope="module")
def checker(verifier_file):
    return Checker(verifier_file)


@pytest.mark.parametrize("seed", range(10))
def test_however_it_is_cut_a_stream_gives_the_result_and_text_of_check(checker, seed):
    chance = random.Random(seed)
    for _ in range(12):
        answer, on_flag = random_answer(chance), chance.choice(["mark", "drop", "drop", "keep"])
        whole = checker.check(sources=SOURCES, answer=answer)
        stream = checker.stream(cut_at_random(answer, chance), sources=SOURCES, on_flag=on_flag)
        text = "".join(stream)
        assert (text, stream.result) == (whole.text(on_flag), whole), answer
        flagged = sum(X in claim.text for claim in whole.claims if claim.verdict in ("suspect", "unchecked"))
        assert on_flag != "drop" or text.count(X) <= answer.count(X) - flagged, answer


def test_a_marker_of_the_users_own_is_waited_for(verifier_file):
    checker, answer = Checker(verifier_file, marker=r"\{Cite this: (\d)\}"), f"{A}. {{Cite this: 2}} {B}."
    stream = checker.stream(answer, sources=SOURCES)
    assert ("".join(stream), stream.result) == (answer.replace("2", "1"), checker.check(sources=SOURCES, answer=answer))


def test_a_sentence_is_released_as_the_next_begins_and_is_read_once(checker, monkeypatch):
    released, read, score = threading.Event(), [], Verifier.score
    monkeypatch.setattr(Verifier, "score", lambda self, queries: read.extend(queries) or score(self, queries))

    def deltas():
        yield from [f"{A} [", "1].", " The ", "river "]
        assert released.wait(60)
        yield f"{B.removeprefix('The river ')} [2]."

    stream = checker.stream(deltas(), sources=SOURCES)
    assert (next(stream), stream.result) == (f"{A} [1].", None)
    released.set()
    assert (list(stream), stream.result.status) == ([f" {B} [2]."], "passed")
    assert [query.claim for query in read] == [0, 1]


def test_closing_a_stream_closes_its_deltas(checker):
    closed, pulled = threading.Event(), count()

    def endless():
        try:
            while next(pulled) >= 0:
                yield f"{A} [1]. "
        finally:
            closed.set()

    with checker.stream(endless(), sources=SOURCES) as stream:
        next(stream)
    assert closed.wait(60)
    assert (next(pulled) <= 4, stream.result) == (True, None)


def test_an_error_in_the_deltas_is_raised_and_their_unchecked_text_is_withheld(checker):
    def broken():
        yield f"{A} [1]. Purple zebras "
        raise OSError("gone")

    stream = checker.stream(broken(), sources=SOURCES, on_flag="keep")
    assert next(stream) == f"{A} [1]."
    with pytest.raises(OSError, match="gone"):
        next(stream)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"sources": None}, "sources"), ({"on_flag": "hide"}, "on_flag"), ({"question": ["Hi"]}, "needs a role")],
)
def test_bad_arguments_are_refused_before_any_delta_is_read(checker, arguments, message):
    with pytest.raises(CitetraceError, match=message):
        checker.stream(None, **{"sources": SOURCES} | arguments)


def test_deltas_may_be_an_apis_chunks_but_not_bytes(checker):
    def chunk(*deltas):
        choices = [{"index": 0, "delta": delta} for delta in deltas]
        return ChatCompletionChunk(id="a", created=1, model="m", object="chat.completion.chunk", choices=choices)

    chunks = [chunk({"role": "assistant"}), chunk({"content": f"{A} [2]."}), None, chunk({}), chunk()]
    assert "".join(checker.stream(chunks, sources=SOURCES)) == f"{A} [1]."
    with pytest.raises(CitetraceError, match="not bytes"):
        list(checker.stream([b"A"], sources=SOURCES))


def test_tasks_share_one_checker(checker):
    answers = [random_answer(random.Random(seed)) for seed in range(8)]

    async def both(answer):
        stream = checker.astream(flowing(answer), sources=SOURCES, on_flag="drop")
        text = "".join([piece async for piece in stream])
        return text, stream.result, await checker.acheck(sources=SOURCES, answer=answer)

    async def together():
        return await asyncio.gather(*map(both, answers))

    alone = [checker.check(sources=SOURCES, answer=answer) for answer in answers]
    assert asyncio.run(together()) == [(one.text("drop"), one, one) for one in alone]


@pytest.fixture(params=[(Verifier, "score"), (parsing, "_written_words")], ids=["scoring", "parsing"])
def endless_scoring(request, monkeypatch):
    """One step on a claim about zebras goes on until it is stopped. Gives the events of its start and its stop."""
    begun, stopped, step = threading.Event(), threading.Event(), getattr(*request.param)

    def slow(*arguments):
        try:
            while "zebras" in repr(arguments) and not stopped.wait(0.001):
                begun.set()
                pause()
        except CancelledError:
            stopped.set()
            raise
        return step(*arguments)

    monkeypatch.setattr(*request.param, slow)
    yield begun, stopped
    stopped.set()


@pytest.mark.parametrize("streams", [False, True])
def test_a_long_check_holds_up_no_short_one_and_stops_when_cancelled(checker, endless_scoring, streams):
    begun, stopped = endless_scoring

    async def run():
        stream = checker.astream(flowing([X]), sources=SOURCES)
        long = asyncio.ensure_future(anext(stream) if streams else checker.acheck(sources=SOURCES, answer=X))
        await asyncio.to_thread(begun.wait)
        short = await asyncio.wait_for(checker.acheck(sources=SOURCES, answer=f"{A} [1]."), 60)
        assert (short.status, long.done(), stopped.is_set()) == ("passed", False, False)
        long.cancel()
        assert await asyncio.to_thread(stopped.wait, 60)

    asyncio.run(run())
