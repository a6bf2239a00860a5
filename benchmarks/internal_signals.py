"""What a language model's internal signals add to the verifier, in reread and in replay.

On the sealed citations, which the verifier scores out of fold, a ridge classifier is cross-validated by question on
the verifier's score with each set of signals. SmolLM2-135M-Instruct reads; it did not write the answers.

Usage: python benchmarks/internal_signals.py --data FOLDER [--cache FOLDER]
"""

import accuracy
import numpy as np
import rebuild
import sets

from citetrace import defaults, stats
from citetrace.check.scorers.loading import internal_scorer
from citetrace.check.scorers.replay import Extras
from citetrace.check.scorers.settings import PRESETS, Replay
from citetrace.check.training import ridge
from citetrace.check.training.dataset import UNKNOWN, Dataset, score_cases
from citetrace.model.loading import load

SHARES = {"spectrum": 0.6, "workplace_fit": 0.2}  # of the sealed questions
ADDED = {
    "FACTUM's scores": ("cas", "bas", "pfs", "pas"),
    "gain": ("gain",),
    "attention on the source": ("end_attention", "id_attention"),
}


def held_out(data: Dataset, signals: tuple[str, ...]) -> np.ndarray:
    scores = np.zeros(len(data))
    for seen, test in data.folds(5):
        fitted = ridge.fit(data.take(seen), [signals], np.ones(len(seen)), np.ones(len(seen), dtype=bool))
        scores[test] = fitted.classifier.score(data.take(test).signals)
    return scores


def measure(benchmark: accuracy.Benchmark) -> None:
    recipe, model = benchmark.recipe, load(defaults.MODEL)
    for way, settings in {"reread": PRESETS["citetrace"], "replay": Replay()}.items():
        scorer = internal_scorer(model, settings, recipe.runtime.cache, Extras(baselines=False))
        for name, share in SHARES.items():
            records = [r for r in recipe.records[name] if sets.is_sealed(r["group"]) and sets.draw(r["group"]) < share]
            cases = ([case for case in sets.cases(name, [one]) if case.citation != UNKNOWN] for one in records)
            data = Dataset.of(score_cases(filter(None, cases), [benchmark.held_out, scorer]))
            groups, bad, alone = data.groups, data.citation == 1, held_out(data, ("verifier",))
            accuracy.note(f"{name}, {way}", "the verifier's AUC", groups, stats.auc, bad, alone)
            for column, signals in ADDED.items():
                together = held_out(data, ("verifier", *signals))
                accuracy.note(f"{name}, {way}", f"added by {column}", groups, accuracy.lead, bad, together, alone)
            accuracy.print_table()


def main() -> None:
    recipe = rebuild.Recipe.of(rebuild.parser(__doc__).parse_args())
    measure(accuracy.Benchmark(recipe, share=0, slow_on=[]))


if __name__ == "__main__":
    main()
