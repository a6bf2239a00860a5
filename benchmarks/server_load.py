"""Sixteen clients send 500 requests to `citetrace serve` on loopback, while the command line checks the same records.

The two are suspended in turn every few seconds, so that a drift in the machine's speed falls on both alike.

Usage: python benchmarks/server_load.py --data spectrum.jsonl [--detector fast]
"""

import argparse
import gc
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import machine
import psutil

CLIENTS, REQUESTS, DISTINCT = 16, 500, 50
SERVER_TURN, COMMAND_TURN, BETWEEN_POLLS = 4, 2, 0.25
CITETRACE = [sys.executable, "-m", "citetrace"]


class Turns:
    """A process that runs only inside `with`, and a clock that does the same."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process, self._before, self._since = psutil.Process(process.pid), 0.0, None
        self.process.suspend()

    def __enter__(self) -> None:
        self._since = time.perf_counter()
        self.process.resume()

    def __exit__(self, *_: object) -> None:
        self.process.suspend()
        self._before, self._since = self.seconds(), None

    def seconds(self) -> float:
        since = self._since
        return self._before + (time.perf_counter() - since if since else 0)


def numbers_and_rest(result: dict) -> tuple[list[float], object]:
    numbers: list[float] = []
    return numbers, json.loads(json.dumps(result), parse_float=lambda text: numbers.append(float(text)))


def measure(server: subprocess.Popen, command: subprocess.Popen, records: list[dict]) -> None:
    address = re.search(r"http://\S+", server.stderr.readline())[0]
    threading.Thread(target=server.stderr.read, daemon=True).start()
    checking, results = Turns(command), []
    threading.Thread(target=lambda: [results.append(checking.seconds()) for _ in command.stdout], daemon=True).start()
    client, waits, memory = httpx.Client(base_url=address, timeout=300, trust_env=False), [], []
    while client.get("/health").status_code != 200:
        time.sleep(BETWEEN_POLLS)
    alone = [client.post("/v1/check", json=record).json() for record in records]
    with checking:  # to its first result, so that loading does not count
        while not results:
            time.sleep(BETWEEN_POLLS)

    serving = Turns(server)
    with ThreadPoolExecutor(CLIENTS) as pool:
        sent = [pool.submit(client.post, "/v1/check", json=records[n % len(records)]) for n in range(REQUESTS)]
        while not all(request.done() for request in sent):
            with checking:
                time.sleep(COMMAND_TURN)
            end = serving.seconds() + SERVER_TURN
            with serving:
                while serving.seconds() < end and not all(request.done() for request in sent):
                    waits.append(client.get("/health").elapsed.total_seconds())
                    memory.append(serving.process.memory_info().rss / 1e9)
                    time.sleep(BETWEEN_POLLS)

    responses = [request.result() for request in sent]
    pairs = [(numbers_and_rest(r.json()), numbers_and_rest(alone[n % len(records)])) for n, r in enumerate(responses)]
    gap = max(abs(a - b) for (ours, _), (theirs, _) in pairs for a, b in zip(ours, theirs, strict=True))
    fifths = [max(memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5]) for n in range(5)]
    later = [moment for moment in results if moment > results[0] + 0.5]  # than the first batch
    rate, plain = REQUESTS / serving.seconds(), len(later) / (later[-1] - results[0])
    print(f"statuses: {dict(Counter(response.status_code for response in responses))}")
    print(f"as when alone: {sum(a[1] == b[1] for a, b in pairs)} of {REQUESTS}; numbers within {gap:.4f}")
    print(f"peak memory in each fifth, GB: {', '.join(f'{peak:.2f}' for peak in fifths)}")
    print(f"/health, {len(waits)} times: median {statistics.median(waits):.3f} s, slowest {max(waits):.3f} s")
    print(f"{rate:.2f} answers/s; the command line {plain:.2f}, over {len(later)}; ratio {rate / plain:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--detector", default="reread-fast")
    arguments = parser.parse_args()
    everything = map(json.loads, arguments.data.read_text(encoding="utf-8").splitlines())
    # The shortest, on which the server's own cost shows most.
    single = (record for record in everything if len(record["labels"]) == 1)
    records = sorted(single, key=lambda record: len(json.dumps(record)))[:DISTINCT]
    print(f"{len(records)} answers of one citation, in turn; {machine.describe()}")
    gc.disable()  # a pause of this process would count as the server's

    options = ["--detector", arguments.detector]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "answers.jsonl")).write_text("".join(json.dumps(one) + "\n" for one in records) * 100)
        server = subprocess.Popen([*CITETRACE, "serve", "--port", "0", *options], stderr=subprocess.PIPE, text=True)
        command = subprocess.Popen(
            [*CITETRACE, "check", file, "--format", "jsonl", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            measure(server, command, records)
        finally:
            server.kill()
            command.kill()


if __name__ == "__main__":
    main()
