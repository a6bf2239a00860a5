"""What a detector's tuned path changes, against float32, on the workplace test set and spectrum's sealed questions.

Usage: python benchmarks/precision.py --data FOLDER [--detector fast] [--precision int8] [--most 300]
"""

import accuracy
import numpy as np
import rebuild
import systems

from citetrace import stats

SHARES = {"workplace_test": 1, "spectrum": 0}  # of the questions that are not sealed


def main() -> None:
    parser = rebuild.parser(__doc__)
    parser.add_argument("--most", type=int, help="cases of each set")
    arguments = parser.parse_args()
    tuned = accuracy.Benchmark(rebuild.Recipe.of(arguments), share=0, slow_on=[])
    reference = rebuild.Recipe(arguments.data, arguments.cache, arguments.detector, "float32")
    system = systems.verifier(tuned.shipped, tuned.probes, tuned.fold_of)

    def judge(recipe: rebuild.Recipe, name: str) -> accuracy.Judged:
        examples = recipe.examples(name, SHARES[name], arguments.most)
        risks = system.risks([(one.case.query, one.read) for one in examples])
        return tuned.judge(name, examples, risks, system.thresholds)

    found = {name: [judge(recipe, name) for recipe in (tuned.recipe, reference)] for name in SHARES}
    for name, (ours, theirs) in found.items():
        row, groups = f"{name}, {tuned.recipe.runtime.encoder_precision}", ours.groups
        accuracy.note(row, "AUC in float32", groups, stats.auc, theirs.bad, theirs.risks)
        accuracy.note(row, "change × 100", groups, hundredfold_lead, ours.bad, ours.risks, theirs.risks)
        accuracy.note(row, "same verdict", groups, stats.rate, ours.flagged == theirs.flagged)
    accuracy.print_table()


def hundredfold_lead(*arrays: np.ndarray) -> np.ndarray:
    return 100 * accuracy.lead(*arrays)


if __name__ == "__main__":
    main()
