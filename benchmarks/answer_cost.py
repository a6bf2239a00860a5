"""What `answer` costs, with every signal recorded and each citation checked, beside transformers' own `generate`.

`generate` gets the same prompts and writes as many tokens as the reports hold on average.

Usage: python benchmarks/answer_cost.py --data questions.jsonl
"""

import argparse
import statistics
import time
from pathlib import Path

import machine
import torch
from transformers import AutoTokenizer

from citetrace.check.detector import load_detector
from citetrace.check.generation.decoder import DecodingSettings
from citetrace.check.generation.draft import LiveChecker, Report
from citetrace.check.generation.writer import write_reports
from citetrace.check.scorers.loading import load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.io.files import read_all
from citetrace.io.records import Question

SENTENCES = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--detector", default="factum", help="a replay detector; its model writes")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    detector = load_detector(arguments.detector)
    models = load_models(detector, Runtime(device="cpu"))
    model = models.internal.model
    tokenizer = AutoTokenizer.from_pretrained(model.name, padding_side="left")
    checker, style = LiveChecker(detector, models), DecodingSettings(512, constrained=True, sentences=SENTENCES)
    # Neighbours in length, so that `generate` wastes little on padding; and short, so that the prompt hides nothing.
    questions = sorted(read_all(arguments.data, Question), key=lambda q: sum(len(s.text) for s in q.sources))[4:8]

    print(f"{model.name}, {SENTENCES} citations a report; {machine.describe()}")
    for batch in (questions[:1], questions):
        ours, plain = [], []
        for _ in range(arguments.rounds):
            start = time.perf_counter()
            events = list(write_reports(model, batch, style, batch_size=len(batch), checker=checker))
            ours.append(time.perf_counter() - start)

            records = [event.answer.record for event in events if isinstance(event, Report)]
            length = round(statistics.mean(len(model.tokenizer.encode(record.answer)) for record in records))
            inputs = tokenizer([record.prompt for record in records], return_tensors="pt", padding=True)
            start = time.perf_counter()
            with torch.no_grad():
                model.stock.generate(**inputs, min_new_tokens=length, max_new_tokens=length, do_sample=False)
            plain.append(time.perf_counter() - start)
        ratios = [a / b for a, b in zip(ours, plain, strict=True)]
        print(
            f"batch of {len(batch)}, {inputs.input_ids.shape[1]} + {length} tokens: "
            f"answer {statistics.median(ours):.1f} s, generate {statistics.median(plain):.1f} s; "
            f"median ratio {statistics.median(ratios):.2f} "
            f"(range {min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
