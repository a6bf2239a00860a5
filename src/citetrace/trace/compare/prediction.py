"""Does DSS go with the rate of error, as in the DST paper's Statistic 5, and can it foresee an error?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import pearsonr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from citetrace.stats import auc
from citetrace.trace.compare.figures import bootstrap, correlation, mean, share
from citetrace.trace.compare.report import Measured, Statistic, TaskRow

Named = Iterator[tuple[str, Statistic | None]]

_KINDS = {"dss": "final-layer DSS", "sense_dss": "sense DSS"}
_FOLDS = 5


def task_rows(items: Sequence[Measured]) -> Iterator[TaskRow]:
    """For the items of one model."""
    for task in dict.fromkeys(item.task for item in items):
        own = [item for item in items if item.task == task]
        yield TaskRow(
            model=own[0].model,
            task=task,
            items=len(own),
            wrong=share(own, is_wrong),
            pairs_right=_pairs_right(own),
            dss=mean(own, lambda item: item.behaviour.dss),
            sense_dss=mean(own, lambda item: item.behaviour.sense_dss),
        )


def _pairs_right(items: Sequence[Measured]) -> Statistic | None:
    """Of the pairs that are whole."""
    pairs: dict[str | None, list[Measured]] = defaultdict(list)
    for item in items:
        pairs[item.pair].append(item)
    firsts = [members[0] for pair, members in pairs.items() if pair and len(members) > 1]
    return share(firsts, lambda first: all(item.behaviour.verdict == "right" for item in pairs[first.pair]))


def is_wrong(item: Measured) -> bool | None:
    return {"wrong": True, "right": False}.get(item.behaviour.verdict)


def dss_correlations(rows: Sequence[TaskRow], items: Sequence[Measured]) -> Named:
    for field, name in _KINDS.items():
        points = [(x.value, row.wrong.value) for row in rows if (x := getattr(row, field)) and row.wrong]
        if len(points) > 2 and np.ptp(points, axis=0).all():
            fit = pearsonr(*np.array(points).T)
            r, (low, high) = fit.statistic, fit.confidence_interval()
            yield (
                f"r of {name} and error rate, over models and tasks",
                Statistic(value=r, low=low, high=high, n=len(points)),
            )
            least, most = sorted([low**2, high**2])
            yield "R² of the same", Statistic(value=r**2, low=least * (low * high > 0), high=most, n=len(points))
        each = [(item.group, getattr(item.behaviour, field), is_wrong(item)) for item in items]
        known = [(group, dss, wrong) for group, dss, wrong in each if dss is not None and wrong is not None]
        yield f"r of {name} and error, over items", correlation(known)


def foresight(items: Sequence[Measured]) -> Named:
    """On the items whose senses are readable. Each score's direction was fixed beforehand; the pair is fitted."""
    known = [item for item in items if item.behaviour.sense_dss is not None and is_wrong(item) is not None]
    groups, wrong = [item.group for item in known], np.array([is_wrong(item) for item in known], dtype=bool)
    sense, confidence = np.array([(i.behaviour.sense_dss, i.behaviour.lead) for i in known]).reshape(-1, 2).T
    yield "AUC of a low sense DSS for errors", bootstrap(groups, lambda w: auc(w, wrong, -sense))
    yield "AUC of the model's own low confidence", bootstrap(groups, lambda w: auc(w, wrong, -confidence))
    if min(len({group for group, one in zip(groups, wrong, strict=True) if one == side}) for side in (0, 1)) >= _FOLDS:
        both, alone = (
            cross_val_predict(
                make_pipeline(StandardScaler(), LogisticRegression()),
                np.column_stack(columns),
                wrong,
                groups=groups,
                cv=StratifiedGroupKFold(_FOLDS),
                method="predict_proba",
            )[:, 1]
            for columns in ([sense, confidence], [confidence])
        )
        gain = bootstrap(groups, lambda w: auc(w, wrong, both) - auc(w, wrong, alone))
        yield "AUC that sense DSS adds to confidence, on unseen groups", gain
