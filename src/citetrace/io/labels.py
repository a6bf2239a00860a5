"""Convert the labels of public data sets."""

import re
from typing import Any

from citetrace.io.cells import from_cell
from citetrace.io.fields import get


def converted_labels(native: dict[str, Any]) -> dict[str, Any]:
    """Convert FACTUM's labels (one per citation, `good` if supported) and RAGTruth's (unsupported spans)."""
    labels, answer = from_cell(native.get("labels"), "labels") if "labels" in native else None, native.get("answer")
    if not isinstance(labels, list) or not isinstance(answer, str):
        return {}
    if "source_id" not in native or any(get(label, "label_type") is None for label in labels):
        return {"labels": labels}
    spans = [{"start": get(label, "start"), "end": get(label, "end")} for label in labels]
    ids = [answer[s["start"] : s["end"]] if type(s["start"]) is type(s["end"]) is int else "" for s in spans]
    if not labels or not all(map(str.isdecimal, ids)) or re.search("Conflict|Baseless", str(labels)):
        return {"labels": [], "unsupported_spans": spans}
    supports = ["partial" if get(label, "label_type") == "good" else "none" for label in labels]
    return {"labels": [s | {"source": n, "support": v} for s, n, v in zip(spans, ids, supports, strict=True)]}
