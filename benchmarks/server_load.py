"""Sixteen clients send 500 requests to `citetrace serve` on loopback; the command line then checks the same records.

Usage: python benchmarks/server_load.py --data spectrum.jsonl [--detector fast]
"""

import argparse
import gc
import json
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import machine
import psutil

CLIENTS, REQUESTS, DISTINCT = 16, 500, 100


def numbers_and_rest(result: dict) -> tuple[list[float], object]:
    numbers: list[float] = []
    return numbers, json.loads(json.dumps(result), parse_float=lambda text: numbers.append(float(text)))


def command_line_rate(records: list[dict], options: list[str]) -> float:
    """From its first result on, so that loading does not count."""
    command = [sys.executable, "-m", "citetrace", "check", "-", "--format", "jsonl", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        lines = "".join(json.dumps(record) + "\n" for record in records).encode()
        threading.Thread(target=lambda: (process.stdin.write(lines), process.stdin.close())).start()
        times = [time.perf_counter() for _ in process.stdout]
    later = [moment for moment in times if moment > times[0] + 0.1]
    return len(later) / (later[-1] - times[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--detector", default="fast")
    arguments = parser.parse_args()
    options = ["--detector", arguments.detector]
    everything = map(json.loads, arguments.data.read_text(encoding="utf-8").splitlines())
    # The shortest, on which the server's own cost shows most.
    records = sorted(everything, key=lambda record: len(json.dumps(record)))[:DISTINCT]
    print(f"{len(records)} answers, in turn; {machine.describe()}")
    gc.disable()  # a pause of this process would count as the server's

    command = [sys.executable, "-m", "citetrace", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = re.search(r"http://\S+", server.stderr.readline())[0]
        threading.Thread(target=server.stderr.read, daemon=True).start()
        client, waits, memory = httpx.Client(base_url=address, timeout=300, trust_env=False), [], []
        try:
            while client.get("/health").status_code != 200:
                time.sleep(0.2)
            alone = [client.post("/v1/check", json=record).json() for record in records]
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                sent = [pool.submit(client.post, "/v1/check", json=records[n % len(records)]) for n in range(REQUESTS)]
                while not all(request.done() for request in sent):
                    waits.append(client.get("/health").elapsed.total_seconds())
                    memory.append(psutil.Process(server.pid).memory_info().rss / 1e9)
                    time.sleep(0.1)
            rate = REQUESTS / (time.perf_counter() - start)
        finally:
            server.terminate()

    responses = [request.result() for request in sent]
    pairs = [(numbers_and_rest(r.json()), numbers_and_rest(alone[n % len(records)])) for n, r in enumerate(responses)]
    gap = max(abs(a - b) for (ours, _), (theirs, _) in pairs for a, b in zip(ours, theirs, strict=True))
    fifths = [max(memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5]) for n in range(5)]
    print(f"statuses: {dict(Counter(response.status_code for response in responses))}")
    print(f"as when alone: {sum(a[1] == b[1] for a, b in pairs)} of {REQUESTS}; numbers within {gap:.4f}")
    print(f"peak memory in each fifth, GB: {', '.join(f'{peak:.2f}' for peak in fifths)}")
    print(
        f"/health: median {statistics.median(waits) * 1000:.0f} ms; slowest of {len(waits)} {max(waits) * 1000:.0f} ms"
    )
    plain = command_line_rate(records * 2, options)
    print(f"{rate:.2f} answers/s; the command line {plain:.2f}; ratio {rate / plain:.2f}")


if __name__ == "__main__":
    main()
