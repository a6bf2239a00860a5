"""A trace, an evaluation and a comparison whose users' text is awkward."""

from pathlib import Path

import pytest
import tiny
from notebooks.awkward import AWKWARD, ITEMS

import citetrace


@pytest.fixture(scope="package")
def old_trace():
    text = (Path(__file__).parent.parent / "released/fixtures/trace.json").read_text(encoding="utf-8")
    trace = citetrace.Trace.model_validate_json(text)
    words = [trace.importance.words[0].model_copy(update={"text": AWKWARD}), *trace.importance.words[1:]]
    return trace.model_copy(
        update={"right": " $x$ and more", "importance": trace.importance.model_copy(update={"words": words})}
    )


@pytest.fixture(scope="package")
def comparison(tmp_path_factory):
    options = {"tokenizer": tiny.tokenizer(), "resamples": 2, "cache": tmp_path_factory.mktemp("compared")}
    return citetrace.compare(ITEMS, models=tiny.model(), methods=["random", "dst"], **options)


@pytest.fixture(scope="package")
def evaluation():
    def row(method, classifier, auc, **others):
        figures = {"auc": auc, "pcc": 0.2, "precision": None, "recall": 0.5, "f1": 0.4, "auc_within_generators": 0.0}
        curves = {"roc": [(0, 0), (1 - auc, auc), (1, 1)], "precision_recall": [(0.1, auc), (1, 0.25)]}
        curves["calibration"] = [(0.1, 0.05), (0.4, 0.5)] if classifier else None
        intervals = {"auc": (auc - 0.1, auc + 0.05)}
        return {"method": method, "classifier": classifier, "intervals": intervals} | figures | curves | others

    def case(supported):
        said = {"record": AWKWARD, "claim": AWKWARD, "source": "1", "evidence": AWKWARD, "risk": 0.5}
        scores = {"layers": {"cas": [0, supported, -1]}, "means": {"cas": 0.3}, "percentiles": {"cas": 40}}
        return {"supported": supported} | said | scores

    share = {"value": 0.25, "low": 0.1, "high": 0.4}
    test = {"method": "factum", "classifier": "logistic", "against": "word_overlap", "against_classifier": None}
    signature = {"score": "cas", "classifier": None, "feature": "mean", "folds": None, "direction": "higher"}
    return citetrace.Evaluation.model_validate(
        {"files": [AWKWARD], "model": "m", "revision": None, "reading": "replay", "judges": [], "notes": ["A note."]}
        | {"citations": 80, "unsupported": 20, "groups": 40, "folds": 10}
        | {
            "rows": [
                row("perplexity", None, 0.5),
                row("word_overlap", None, 0.6),
                row(AWKWARD, "saved", 0.9),
                row("factum", "logistic", 0.7, kept_percent=25),
            ],
            "comparisons": [test | {"metric": "auc", "difference": share, "p": 0.01, "q": 0.02}],
            "signatures": [signature | {"auc": 0.7, "p": 0.001}],
            "maps": {"cas": [[0.1, -0.3], [0.2, 0.0], [0.0, 0.1]], "pfs": [[0.1], [-0.1], [0.2]]},
            "drift": [{"first": n, "last": n + 4, "citations": 9, "unsupported": share} for n in range(1, 45, 5)],
            "cases": [case(True), case(False)],
        }
    )
