"""Does a fix that was learnt from some errors mend others, on new templates and entities, and at what harm?

    python benchmarks/steering.py --data FOLDER [--cache FOLDER] [--model NAME]

An error is a conflict prompt that the model answers from memory. Prompts that it gets wrong in other ways are left
out. The fix is learnt on the training split, and every setting, the rivals' too, is chosen on the development split.
The ordinary text is RAGTruth's news articles.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import conflicts
import numpy as np
import rich
import steering_layers
import steering_rivals as rivals
import torch
from steering_rivals import Case, Setting

from citetrace import defaults
from citetrace.model.loading import load
from citetrace.stats import Bootstrap, rate
from citetrace.trace.fields import HELD_OUT_GROUP
from citetrace.trace.steering.baselines import Baseline, read_baselines, with_edit
from citetrace.trace.steering.examples import Examples, read_examples
from citetrace.trace.steering.fix import Fix
from citetrace.trace.steering.gating import fit_gate
from citetrace.trace.steering.report import KINDS, HarmLimits, Kind
from citetrace.trace.steering.settings import MAX_BROKEN, MAX_PERPLEXITY, make_settings
from citetrace.trace.steering.steer import choose, layers_for, split
from citetrace.trace.steering.targets import passages, target_of
from citetrace.trace.steering.terminal import show
from citetrace.trace.steering.training import Lessons, answer_states
from citetrace.trace.steering.trials import share

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")
# The study allows 3% and 2%. Choosing under lower limits leaves room for new templates and text.
# If no trial is within one limit on broken answers, the next is tried.
BROKEN, PERPLEXITY = (0.015, 0.03, 0.05), 0.01
STEPS = 80
ARTICLES = 32


def examples_of(prompts: Sequence[conflicts.Prompt], part: str) -> Examples:
    lines = [{"prompt": one.text, "expected": one.expected, "forced": "", "group": one.fold} for one in prompts]
    lines = [line | {"group": HELD_OUT_GROUP} for line in lines] if part == "dev" else lines
    return read_examples([lines], raw=True, warn=print)


def openings(data: Path, first: int) -> str:
    """Give the first words of every third article, a line each."""
    records = map(json.loads, (data / "ragtruth.jsonl").read_text(encoding="utf-8").splitlines())
    articles = sorted({one["sources"][0]["text"] for one in records if one["task"] == "summary"})
    return "\n".join(" ".join(one.split()[:40]) for one in articles[first::3][:ARTICLES])


class Study:
    """The steps for one model. Each runs only if its result is not in the folder."""

    def __init__(self, name: str, data: Path, folder: Path, kinds: Sequence[str]) -> None:
        self.model, self.data, self.folder = load(name, tested=False), data, folder
        self.settings = make_settings(openings(data, 0), kinds, None, BROKEN[0], PERPLEXITY, STEPS, 0)
        self.floor = layers_for(self.model, self.settings)[0] - 1
        self.cases = cache(self._cases)

    def _cases(self, part: str) -> list[Case]:
        model, prompts = self.model, list(conflicts.prompts(part))
        read = read_baselines(model, [target_of(model, one) for one in examples_of(prompts, part).found], self.floor)
        said = model.logits(torch.stack([one.final[0] for one in read])).argmax(-1).tolist()
        return [
            Case(prompt, one)
            for prompt, one, token in zip(prompts, read, said, strict=True)
            if one.scores.right or (prompt.kind == "conflict" and token == model.tokenizer.continuation(prompt.lure)[0])
        ]

    @cached_property
    def fix(self) -> Fix:
        for broken in BROKEN:
            if (fix := self._learnt(self.settings.kinds, broken, PERPLEXITY)).helps:
                break
        return fix

    def _learnt(self, kinds: list[Kind], broken: float, perplexity: float) -> Fix:
        if not (path := self.folder / f"{' '.join(kinds)} {broken}.json").exists():
            settings = replace(self.settings, kinds=kinds, limits=HarmLimits(broken=broken, perplexity=perplexity))
            cases = self.cases("train") + self.cases("dev")
            choose(self.model, [case.baseline for case in cases], settings).save(path)
        return Fix.load(path)

    @cached_property
    def text(self) -> list[Baseline]:
        return read_baselines(self.model, passages(self.model, openings(self.data, 1)), self.floor)

    def methods(self) -> dict[str, Callable[[], Iterator[Setting]]]:
        model, edit, layers = self.model, self.fix._edit, layers_for(self.model, self.settings)

        def lessons() -> Lessons:
            text = read_baselines(model, passages(model, self.settings.text), self.floor)
            return split([case.baseline for case in self.cases("train") + self.cases("dev")], text, 0)[0]

        def direction() -> Iterator[Setting]:
            if (learnt := self._learnt(["direction"], MAX_BROKEN, MAX_PERPLEXITY)).helps:
                yield rivals.edited(model, learnt.report.chosen.when, learnt._edit)
            else:
                yield Setting("none within the limits", lambda cases, _: [one.baseline.scores.right for one in cases])

        def norms() -> torch.Tensor:
            return (
                answer_states(model, [case.baseline for case in self.cases("train")[:48]]).norm(dim=-1).median(1).values
            )

        return {
            "The fix": lambda: iter([rivals.edited(model, "", edit)]),
            "Random, of the same norms": lambda: rivals.random_edits(model, edit),
            "The fix at other layers": lambda: rivals.moved_edits(model, edit, norms()),
            "The fix at the lowest layers": lambda: rivals.lowered_edit(model, edit, norms()),
            "Context-aware decoding": lambda: rivals.context_aware(model),
            "An instruction": lambda: rivals.instructions(model),
            "Mean difference": lambda: rivals.mean_differences(model, self.cases("train"), layers, None),
            "Mean difference, behind a probe": lambda: rivals.mean_differences(
                model, self.cases("train"), layers, fit_gate(model, lessons(), layers, 0)
            ),
            "A learnt direction": direction,
        }

    def tested(self, settings: Sequence[Setting]) -> dict[str, Any]:
        """Choose a setting by the fix's own rule, and run it on the test split."""

        def rank(setting: Setting) -> tuple[bool, int]:
            before = np.array([case.baseline.scores.right for case in self.cases("dev")])
            after = np.array(setting.answers(self.cases("dev"), False))
            mended, broken = int((after & ~before).sum()), int((before & ~after).sum())
            return bool(broken <= self.settings.limits.broken * before.sum() and mended > broken), mended - broken

        best = max(settings, key=rank) if len(settings) > 1 else settings[0]
        rises = None
        if best.edit is not None:
            pairs = zip(self.text, with_edit(self.model, best.edit, self.text), strict=True)
            rises = [float(new.loss - one.scores.loss) / len(one.final) for one, new in pairs]
        return {"setting": best.name, "right": best.answers(self.cases("test"), True), "rises": rises}

    def generated(self, mended: Sequence[Case]) -> list[str]:
        """Continue prompts as a user would: a stock model, padded batches and a cache."""
        stock, tokenizer = self.model.stock, self.model.stock_tokenizer
        tokenizer.pad_token = tokenizer.eos_token
        batch = tokenizer([case.prompt.text for case in mended], padding=True, padding_side="left", return_tensors="pt")
        longest = max(len(case.baseline.target.accepted) for case in mended) + 1
        with self.fix.applied(stock):
            made = stock.generate(**batch, max_new_tokens=longest, do_sample=False, pad_token_id=tokenizer.pad_token_id)
        return tokenizer.batch_decode(made[:, batch.input_ids.shape[1] :])

    def kept(self, name: str, work: Callable[[], Any]) -> Any:
        if not (path := self.folder / f"{name}.json").exists():
            path.write_text(json.dumps(work()))
        return json.loads(path.read_text())


def interval(outcomes: np.ndarray, among: np.ndarray, templates: Sequence[str]) -> str:
    """Give the wider of Wilson's interval and a bootstrap's over templates."""
    counted = share(int((outcomes & among).sum()), int(among.sum()))
    drawn = Bootstrap.estimate(rate(Bootstrap(templates).weights, outcomes, among))
    low, high = min(counted.share.low, drawn.low), max(counted.share.high, drawn.high)
    return f"{counted.share.value:.1%} ({low:.1%} to {high:.1%})"


def report_answers(study: Study) -> None:
    def described() -> list[dict[str, Any]]:
        return [vars(case.prompt) | {"right": case.baseline.scores.right} for case in study.cases("test")]

    test = study.kept("test", described)
    before, templates = np.array([one["right"] for one in test]), [one["template"] for one in test]
    print(f"\nOn {(~before).sum()} errors and {before.sum()} right answers, of new templates and entities:\n")
    print("| Method | Setting | Mended | Broken | Perplexity | The fix mends more by |")
    print("|---" * 6 + "|\n| No fix | | 0% | 0% | 0% | |")
    results = {}
    for name, settings in study.methods().items():
        results[name] = result = study.kept(name, lambda settings=settings: study.tested(list(settings())))
        after, rise = np.array(result["right"]), ""
        if rises := result["rises"]:
            found = Bootstrap.estimate(np.expm1(rate(Bootstrap(range(len(rises))).weights, np.array(rises))))
            rise = f"{found.value:+.1%} ({found.low:+.1%} to {found.high:+.1%})"
        mended, broken = interval(after, ~before, templates), interval(~after, before, templates)
        ahead = np.array(results["The fix"]["right"], dtype=float) - after
        gap = Bootstrap.estimate(rate(Bootstrap(templates).weights, ahead, ~before))
        lead = f"{gap.value:.0%} ({gap.low:.0%} to {gap.high:.0%})" if name != "The fix" else ""
        print(f"| {name} | {result['setting']} | {mended} | {broken} | {rise} | {lead} |", flush=True)
    after = np.array(results["The fix"]["right"])
    for field, outcomes, among, word in (("family", after, ~before, "mends"), ("kind", ~after, before, "breaks")):
        values = np.array([one[field] for one in test])
        parts = (
            f"{v} {(outcomes & among)[values == v].sum()} of {among[values == v].sum()}" for v in np.unique(values)
        )
        print(f"\nThe fix {word}, by {field}: {', '.join(parts)}")
    mended = np.flatnonzero(after & ~before)
    texts = study.kept("generated", lambda: study.generated([study.cases("test")[index] for index in mended]))
    wanted = [test[index]["expected"].lower() for index in mended]
    rests = [text.lower().removeprefix(word) for text, word in zip(texts, wanted, strict=True) if word in text.lower()]
    print(
        f"\nGreedy generation confirms {sum(not rest[:1].isalnum() for rest in rests)} of {len(mended)} mended answers."
    )


def report_layers(study: Study, traces: int) -> None:
    @cache
    def sides() -> tuple[Lessons, Lessons]:
        folds = conflicts.FOLDS["train"]  # which are of one size
        return split([case.baseline for case in study.cases("train") if case.prompt.fold < folds], [], 0)

    def errors() -> list[Case]:
        by_baseline = {case.baseline: case for case in study.cases("train")}
        return [by_baseline[one] for one in sides()[1].errors]

    def sweep() -> dict[str, Any]:
        return steering_layers.sweep(study.model, sides()[0], errors())

    def trace(number: int) -> dict[str, Any]:
        return steering_layers.trace(study.model, steering_layers.to_trace(errors(), traces)[number])

    swept = study.kept("sweep", sweep)
    numbers = range(min(traces, len(swept["gains"])))
    steering_layers.report(swept, [study.kept(f"trace {n}", lambda n=n: trace(n)) for n in numbers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=defaults.cache_folder() / "steering")
    parser.add_argument("--model", action="append")
    parser.add_argument("--kind", action="append", choices=list(KINDS), help="by default, adapter")
    parser.add_argument("--traces", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.model or MODELS:
        study = Study(name, arguments.data, arguments.cache / Path(name).name, arguments.kind or ["adapter"])
        print(f"\n## {name}\n")
        rich.print(show(study.fix.report))
        if study.fix.helps:
            report_answers(study)
        report_layers(study, arguments.traces)


if __name__ == "__main__":
    main()
