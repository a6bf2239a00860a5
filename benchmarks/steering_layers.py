"""Where does a fix work, and which of a trace's landmarks says so beforehand?"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr
from steering_rivals import Case

from citetrace.model.transformer import Transformer
from citetrace.stats import Bootstrap, rate
from citetrace.text.words import FUNCTION_WORDS, words
from citetrace.trace.answers import closed_answer_pair
from citetrace.trace.case import prepare
from citetrace.trace.interventions import Interventions
from citetrace.trace.request import make_request
from citetrace.trace.stages import landmarks
from citetrace.trace.stages.importance import word_effects
from citetrace.trace.stages.network import build_network
from citetrace.trace.stages.subsequence import find_roles
from citetrace.trace.steering.baselines import with_edit
from citetrace.trace.steering.training import Learner, Lessons, leverage

STEPS = 16
SWEPT = 6
RESAMPLES = 3
LANDMARKS = ("onset", "inversion", "commitment", "plateau")


def sweep(model: Transformer, train: Lessons, errors: Sequence[Case]) -> dict[str, Any]:
    """Learn a direction at each of some layers alone, and measure what it gives each held-out error, in nats."""
    baselines, gains, mended = [case.baseline for case in errors], [], []
    layers = np.linspace(model.layers // 12, model.layers - 1, SWEPT).round().astype(int).tolist()
    for layer in layers:
        learner = Learner(model, Lessons(train.errors, [], []), ["direction"], [layer], seed=0)
        learner.train(STEPS, spare_text=False)
        with torch.no_grad():
            scores = with_edit(model, learner.edit(), baselines, exact=False)
        gains.append([float(one.scores.loss - new.loss) for one, new in zip(baselines, scores, strict=True)])
        mended.append(sum(one.right for one in scores))
    by_prompt = dict(zip((case.prompt.text for case in errors), np.transpose(gains).tolist(), strict=True))
    return {"layers": layers, "mended": mended, "gains": by_prompt, "leverage": leverage(model, train.errors)}


def to_trace(errors: Sequence[Case], count: int) -> list[Case]:
    return random.Random(0).sample(errors, len(errors))[:count]


def trace(model: Transformer, case: Case) -> dict[str, Any]:
    """Run the stages of a trace that its landmarks need, with the template's entity as the trigger."""
    prompt = case.prompt
    trigger = [word for word in words(prompt.entity) if word not in FUNCTION_WORDS and word in words(prompt.text)]
    request = make_request(prompt.text, prompt.expected, raw=True, trigger=trigger)
    prepared = prepare(model, request, lambda ids: closed_answer_pair(model, ids, prompt.expected, prompt.lure))
    runner = Interventions(model, prepared, seed=0, resamples=RESAMPLES)
    effects, roles = word_effects(runner), find_roles(runner)
    marks = landmarks.curve_landmarks(runner, roles, build_network(runner, roles, effects).layers)
    marks["commitment"], _ = landmarks.commitment(runner, roles, effects)
    return {"prompt": prompt.text} | {name: mark.layer for name, mark in marks.items()}


def report(swept: dict[str, Any], traces: Sequence[dict[str, Any]]) -> None:
    layers, gains = np.array(swept["layers"]), np.array(list(swept["gains"].values()))
    levers = np.array(swept["leverage"])
    print(f"\nA direction learnt at one layer, on {len(gains)} held-out errors of the training split:\n")
    print("| Layer |", " | ".join(map(str, layers)), "|\n|---" + "|---" * len(layers) + "|")
    print("| Mended |", " | ".join(map(str, swept["mended"])), "|")
    print("| Gain in nats |", " | ".join(f"{gain:.1f}" for gain in gains.mean(0)), "|")
    print("| Leverage |", " | ".join(f"{lever:.1f}" for lever in levers[layers]), "|")
    print(f"\nLeverage against gain over these layers: rho {spearmanr(levers[layers], gains.mean(0))[0]:.2f}\n")
    print("| Landmark | Traces with it | Median layer | Share of the error's best gain | rho with its best layer |")
    print("|---|---|---|---|---|")
    peak = {"peak of leverage": int(levers.argmax()), "middle layer": (len(levers) - 1) // 2}
    for name in (*LANDMARKS, *peak):
        found = [(at, swept["gains"][one["prompt"]]) for one in traces if (at := (one | peak)[name]) is not None]
        if len(found) < 3:
            print(f"| {name} | {len(found)} of {len(traces)} | | | |")
            continue
        marks, own = map(np.array, zip(*found, strict=True))
        there = np.array([np.interp(mark, layers, row) for mark, row in found])
        weights, best = Bootstrap(range(len(found))).weights, layers[own.argmax(1)]
        share = Bootstrap.estimate(rate(weights, there) / rate(weights, own.max(1)))
        rho = "{:.2f} (p = {:.2f})".format(*spearmanr(marks, best)) if np.ptp(marks) and np.ptp(best) else ""
        shown = f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})"
        print(f"| {name} | {len(found)} of {len(traces)} | {np.median(marks):g} | {shown} | {rho} |")
