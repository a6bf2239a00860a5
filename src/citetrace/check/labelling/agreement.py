"""How far sets of labels agree (FACTUM's Table 1), and how far a judge agrees with itself."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from citetrace.check.evaluation.report import Agreement, JudgeStability
from citetrace.check.labelling.labels import JudgedCitation
from citetrace.io.records import Support
from citetrace.stats import Bootstrap, kappa, rate


def agreements(citations: Sequence[JudgedCitation], sets: Mapping[str, Mapping[str, Support]]) -> Iterator[Agreement]:
    """Compare each two sets, which map citation keys to labels, on "none" or not: overall, then by generator."""
    distinct = {citation.key: citation for citation in citations}
    for first, second in combinations(sets, 2):
        shared = {key: cited for key, cited in distinct.items() if key in sets[first] and key in sets[second]}
        generators = sorted({cited.record.generator or "" for cited in shared.values()})
        for generator in [None, *(generators if len(generators) > 1 else [])]:
            keys = [key for key, cited in shared.items() if generator in (None, cited.record.generator or "")]
            one, other = (np.array([sets[name][key] == "none" for key in keys], dtype=bool) for name in (first, second))
            resamples = Bootstrap([shared[key].group for key in keys])
            yield Agreement(
                first=first,
                second=second,
                generator=generator,
                citations=len(keys),
                kappa=resamples.estimate(kappa(resamples.weights, one, other)),
                same=resamples.estimate(rate(resamples.weights, one == other)),
            )


def stability(citations: Sequence[JudgedCitation], verdicts: Sequence[Sequence[bool | None]]) -> JudgeStability:
    """Measure the share of verdicts, [citations][trials], that change between trials or are only sometimes readable."""
    changed = np.array([len(set(of_one)) > 1 for of_one in verdicts])
    resamples = Bootstrap([citation.group for citation in citations])
    return JudgeStability(trials=len(verdicts[0]), changed=resamples.estimate(rate(resamples.weights, changed)))
