"""What the guard costs, through `citetrace serve --upstream` with a mock that writes 50 tokens a second.

A token is four characters. Each set of answers is asked for once, so that no result is reused.

Usage: python benchmarks/guard.py --data FOLDER [--detector fast] [--answers 12] [--parts delay fairness load]
"""

import argparse
import asyncio
import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import httpx2
import numpy as np
import openai
import psutil
import uvicorn
import workplace
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

TOKENS_A_SECOND, TOKEN = 50, 4
STREAMS, ROUNDS, SENTENCES = 50, 6, 3000
PARTS = ("delay", "fairness", "load")
mock = FastAPI()


@mock.post("/v1/chat/completions")
async def write(body: dict) -> StreamingResponse:
    def event(delta: dict, finish: str | None = None) -> str:
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"

    async def chunks():
        start, answer = time.perf_counter(), body["answer"]
        for count, at in enumerate(range(0, len(answer), TOKEN), start=1):
            await asyncio.sleep(start + count / TOKENS_A_SECOND - time.perf_counter())
            yield event({"content": answer[at : at + TOKEN]})
        yield event({}, "stop") + "data: [DONE]\n\n"

    return StreamingResponse(chunks(), media_type="text/event-stream")


async def ask(url: str, record: dict) -> tuple[float, float, str | None]:
    """Give the seconds to the first text and to the end, and the status."""
    body = {"answer": record["answer"], "citetrace": {"sources": record["sources"]}}
    messages, first, status = [{"role": "user", "content": record["question"]}], None, None
    async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as llm:
        start = time.perf_counter()
        async for chunk in await llm.chat.completions.create(
            model="m", messages=messages, stream=True, extra_body=body
        ):
            first = first or (chunk.choices[0].delta.content and time.perf_counter() - start)
            report = getattr(chunk, "citetrace", {})
            status = "error" if "error" in report else report.get("status")
        return first, time.perf_counter() - start, status


async def delay(plain: str, guarded: str, sets: dict[str, list[dict]]) -> None:
    for name, records in sets.items():
        # The plain stream takes no processor time, so the two run side by side.
        runs = [await asyncio.gather(ask(plain, one), ask(guarded, one)) for one in records]
        (_, before), (first, after) = np.array([[run[:2] for run in pair] for pair in runs]).transpose(1, 2, 0)
        draws = np.random.default_rng(0).integers(len(runs), size=(2000, len(runs)))
        low, high = np.quantile(after[draws].sum(1) / before[draws].sum(1) - 1, [0.025, 0.975])
        print(
            f"{name}, n = {len(runs)}: {before.mean():.1f} s plain; ends {after.sum() / before.sum() - 1:.0%} later "
            f"({low:.0%} to {high:.0%}), at worst {(after / before).max() - 1:.0%}; first text {np.median(first):.1f} s"
        )


async def fairness(http: httpx2.AsyncClient, sources: list[dict]) -> None:
    chance = random.Random(0)

    async def waits() -> np.ndarray:
        times = []
        for _ in range(20):
            await asyncio.sleep(chance.uniform(0.1, 0.3))
            fee = f"The fee is {chance.randrange(10**6)} dollars"
            reply = await http.post("/v1/check", json={"sources": [f"{fee}."], "answer": f"{fee} [1]."})
            times.append(reply.raise_for_status().elapsed.total_seconds())
        return np.array(times)

    alone = await waits()
    answer = " ".join(f"Rule {number} lapses at the end of May [1]." for number in range(SENTENCES))
    large = asyncio.ensure_future(http.post("/v1/check", json={"sources": sources, "answer": answer}))
    beside = await waits()
    assert not large.done()
    large.cancel()
    usual = np.median(alone)
    print(
        f"one line, n = {len(beside)}: {usual:.3f} s alone; beside {SENTENCES} sentences, median "
        f"{np.median(beside) / usual:.1f} times that, slowest {beside.max() / usual:.1f}"
    )


async def load(guarded: str, server: psutil.Process, records: list[dict]) -> None:
    for number in range(ROUNDS):
        start, memory = time.perf_counter(), []
        asked = [ask(guarded, one) for one in records[number * STREAMS :][:STREAMS]]
        streams = asyncio.gather(*asked, return_exceptions=True)
        while not streams.done():
            memory.append(server.memory_info().rss / 1e9)
            await asyncio.sleep(0.2)
        ends = Counter(type(one).__name__ if isinstance(one, Exception) else one[2] for one in streams.result())
        print(f"{len(asked)} streams: {dict(ends)} in {time.perf_counter() - start:.0f} s, peak {max(memory):.2f} GB")


async def measure(arguments: argparse.Namespace, plain: str, server: subprocess.Popen) -> None:
    address = re.search(r"http://\S+", server.stderr.readline())[0]
    threading.Thread(target=server.stderr.read, daemon=True).start()
    web = [json.loads(line) for line in (arguments.data / "spectrum.jsonl").read_text(encoding="utf-8").splitlines()]
    work = [one for one in workplace.records("test") if one["language"] == "en"]
    web, work = (random.Random(0).sample(records, len(records)) for records in (web, work))
    async with httpx2.AsyncClient(base_url=address, timeout=600, trust_env=False) as http:
        while (await http.get("/ready")).status_code != 200:
            await asyncio.sleep(0.2)
        await ask(f"{address}/v1", web.pop())
        if "delay" in arguments.parts:
            await delay(
                plain, f"{address}/v1", {"spectrum": web[-arguments.answers :], "work": work[: arguments.answers]}
            )
        if "fairness" in arguments.parts:
            await fairness(http, work[0]["sources"])
        if "load" in arguments.parts:
            await load(f"{address}/v1", psutil.Process(server.pid), web)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of spectrum.jsonl")
    parser.add_argument("--detector", default="fast")
    parser.add_argument("--answers", type=int, default=12, help="of each set")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    arguments = parser.parse_args()
    config = uvicorn.Config(mock, port=0, log_level="warning")
    listener = config.bind_socket()
    threading.Thread(target=uvicorn.Server(config).run, args=[[listener]], daemon=True).start()
    plain = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    command = [sys.executable, "-m", "citetrace", "serve", "--port", "0", "--upstream", plain]
    with subprocess.Popen([*command, "--detector", arguments.detector], stderr=subprocess.PIPE, text=True) as server:
        try:
            asyncio.run(measure(arguments, plain, server))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
