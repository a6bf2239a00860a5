"""The accuracy of `default` and `fast`, out of fold, beside word overlap, FACTUM and two NLI models.

Every reading is cached, so a stopped run carries on.

Usage: python benchmarks/accuracy.py --data FOLDER [--precision bfloat16] [--skip bart ...]
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import peers
import planted_citations
import samples
from held_out import HeldOut

from citetrace import defaults
from citetrace.check.answers import Answer, Query
from citetrace.check.reader import Reader
from citetrace.check.settings import Replay
from citetrace.formats.files import read_all
from citetrace.model.loading import load
from citetrace.records import LabelledRecord, Question, Source
from citetrace.study import metrics, training
from citetrace.study.corpus import UNKNOWN, cases_of
from citetrace.study.dataset import Dataset
from citetrace.study.faults import EDITS
from citetrace.study.fit import out_of_fold, trainer
from citetrace.study.labelled import Study
from citetrace.study.metrics import Bootstrap

PEERS = ("factum", *peers.MODELS)
TABLE: dict[str, dict[str, str]] = defaultdict(dict)


def note(row: str, column: str, groups: Sequence[str], measure: Callable[[np.ndarray], np.ndarray]) -> None:
    found = Bootstrap.estimate(measure(Bootstrap(groups).weights))
    TABLE[f"{row} (n = {len(groups):,})"][column] = f"{found.value:.3f} ({found.low:.2f} to {found.high:.2f})"


def note_auc(row: str, column: str, groups: Sequence[str], bad: np.ndarray, scores: np.ndarray, strata=None) -> None:
    strata = None if strata is None else np.unique(strata, return_inverse=True)[1]
    note(row, column, groups, lambda weights: metrics.auc(weights, bad, scores, strata))


def note_rate(row: str, column: str, groups: Sequence[str], outcomes: Sequence[bool]) -> None:
    note(row, column, groups, lambda weights: metrics.rate(weights, np.array(outcomes)))


def labelled_set(name: str, held: HeldOut, rows: np.ndarray, *, claims: bool, budget: bool = False) -> None:
    part = held.corpus.take(rows)
    bad = (part.claim if claims else part.citation) == 1
    risks, flagged = held.risks[int(claims), rows], held.flagged[int(claims), rows]
    for column, scores in {held.name: risks, "word overlap": -part.signals["overlap"][:, 0]}.items():
        note_auc(f"{name}, AUC", column, part.groups, bad, scores)
        if not claims:
            note_auc(f"{name}, AUC within generators", column, part.groups, bad, scores, part.generators)
    if budget:
        note_rate(f"{name}, false alarms", held.name, part.groups[~bad], flagged[~bad])
        note_rate(f"{name}, recall", held.name, part.groups[bad], flagged[bad])
        note(f"{name}, precision", held.name, part.groups, lambda w: metrics.rate(w, bad, among=flagged))
        note(f"{name}, calibration error", held.name, part.groups, lambda w: metrics.calibration_error(w, bad, risks))


def by_sentence(held: HeldOut, records: list[LabelledRecord], rows: np.ndarray) -> None:
    """With the sentences that are not claims too, at a risk of 0, as `check` leaves them."""
    extra = [
        (record.group, any(bad.start < one.span.end and bad.end > one.span.start for bad in record.unsupported_spans))
        for record, answer in ((record, Answer.of(record)) for record in records)
        for index, one in enumerate(answer.parsed.claims)
        if index not in answer.claims
    ]
    part = held.corpus.take(rows)
    groups, bad = [*part.groups, *(g for g, _ in extra)], np.r_[part.claim == 1, [b for _, b in extra]]
    for column, scores in {held.name: held.risks[1, rows], "word overlap": 1 - part.signals["overlap"][:, 0]}.items():
        note_auc("RAGTruth qa, every sentence, AUC", column, groups, bad, np.r_[scores, np.zeros(len(extra))])


def without_spectrum(held: HeldOut, spectrum: list[LabelledRecord]) -> None:
    heads = training.train(held.corpus.take(~held.rows(spectrum)))
    part = held.corpus.take(held.rows(spectrum, "labelled") & (held.corpus.citation != UNKNOWN))
    note_auc("spectrum, fitted without it, AUC", held.name, part.groups, part.citation == 1, heads.risks(part.signals))


def left_out(name: str, held: HeldOut, records: list[LabelledRecord], *, claims: bool) -> None:
    part = held.read(records)
    part = part.take((part.claim if claims else part.citation) != UNKNOWN)
    found, bad = held.whole.all_risks(part.signals), (part.claim if claims else part.citation) == 1
    risks = found.claim if claims else found.citation
    for column, scores in {held.name: risks, "word overlap": -part.signals["overlap"][:, 0]}.items():
        note_auc(f"{name}, left out, AUC", column, part.groups, bad, scores)
    thresholds = held.whole.thresholds()
    flagged = risks >= (thresholds.claim if claims else thresholds.citation)
    note_rate(f"{name}, left out, false alarms", held.name, part.groups[~bad], flagged[~bad])


def planted(held: HeldOut, items: list[planted_citations.Item]) -> None:
    citations = [result.citations[0] for result in held.check([item.record for item in items])]
    planted_aucs(held.name, items, [np.array([citation.risk for citation in citations])])
    planted_aucs("word overlap", items, [-np.array([citation.signals["overlap"] for citation in citations])])
    for row, kinds, outcome in [
        ("Planted swap, re-pointed to the right source", ["swap"], lambda i, c: c.better_source == i.right_source),
        ("Planted harmless edits, re-pointed", planted_citations.HARMLESS, lambda _, c: c.better_source is not None),
        ("Planted harmless edits, flagged", planted_citations.HARMLESS, lambda _, c: c.verdict != "ok"),
        ("Planted contradictions, flagged", EDITS, lambda _, c: c.verdict != "ok"),
    ]:
        chosen = [(item, one) for item, one in zip(items, citations, strict=True) if item.kind in kinds]
        note_rate(row, held.name, [item.record.group for item, _ in chosen], [outcome(*pair) for pair in chosen])
    good = held.corpus.of_kind("labelled", "harmless") & (held.corpus.claim == 0)
    for kind in EDITS:
        rows = good | held.corpus.of_kind(kind)
        for column, scores in {held.name: held.risks[0], "word overlap": -held.corpus.signals["overlap"][:, 0]}.items():
            note_auc(
                f"Real sentences, changed {kind}, AUC", column, held.corpus.groups[rows], ~good[rows], scores[rows]
            )


def planted_aucs(column: str, items: list[planted_citations.Item], variants: list[np.ndarray]) -> None:
    kinds, groups = np.array([item.kind for item in items]), np.array([item.record.group for item in items])
    for kind in (kind for kind in planted_citations.KINDS if kind not in planted_citations.HARMLESS):
        rows = np.isin(kinds, [kind, *planted_citations.HARMLESS])
        best = max(
            variants, key=lambda scores, rows=rows, kind=kind: metrics.plain_auc(kinds[rows] == kind, scores[rows])
        )
        note_auc(f"Planted {kind}, AUC", column, groups[rows], kinds[rows] == kind, best[rows])


def real_repairs(held: HeldOut, spectrum: list[LabelledRecord], questions: list[Question]) -> None:
    """Answers get the other passages that were retrieved for their question, and those with five sources count.

    Another passage may well support a claim too, so both figures err on the harsh side.
    """
    pools: dict[str, dict[str, Source]] = defaultdict(dict)
    for record in [*spectrum, *questions]:
        pools[record.question].update({source.text: source for source in record.sources})
    widened, swapped, chance = [], [], random.Random(0)
    for record in spectrum:
        own = {source.text for source in record.sources}
        more = [source for text, source in pools[record.question].items() if text not in own][:6]
        added = [source.model_copy(update={"id": str(n)}) for n, source in enumerate(more, start=101)]
        if added and len(own) + len(added) >= 5:
            widened.append(wide := record.model_copy(update={"sources": [*record.sources, *added]}))
            for label in (label for label in record.labels if label.support == "full"):
                answer = record.answer[: label.start] + chance.choice(added).id + record.answer[label.end :]
                swapped.append((wide.model_copy(update={"answer": answer}), label))
    widened = samples.sample(widened)
    good = [
        (record.group, citation.better_source is not None)
        for record, result in zip(widened, held.check(widened), strict=True)
        for citation in result.citations
        if any(label.start == citation.start and label.support != "none" for label in record.labels)
    ]
    note_rate("spectrum, good citations re-pointed", held.name, *zip(*good, strict=True))
    swapped = chance.sample(swapped, min(100, len(swapped)))
    found = [
        (record.group, next(c for c in result.citations if c.start == label.start).better_source == label.source)
        for (record, label), result in zip(swapped, held.check([record for record, _ in swapped]), strict=True)
    ]
    note_rate("spectrum, swaps re-pointed to the original", held.name, *zip(*found, strict=True))


def nli_peer(peer: str, name: str, records: list[LabelledRecord], cache: Path, precision: str, *, claims: bool) -> None:
    cases = [c for batch in cases_of(records, planted=False) for c in batch if (c.claim if claims else c.citation) >= 0]
    bad = np.array([(case.claim if claims else case.citation) == 1 for case in cases])
    variants = peers.doubts(peer, [case.query for case in cases], cache, precision)
    best, groups = max(variants, key=lambda scores: metrics.plain_auc(bad, scores)), [c.record.group for c in cases]
    note_auc(f"{name}, AUC", peer, groups, bad, best)
    if not claims:
        note_auc(f"{name}, AUC within generators", peer, groups, bad, best, [c.record.generator for c in cases])


def factum(reader: Reader, sampled: list[LabelledRecord], items: list[planted_citations.Item], cache: Path) -> None:
    """Cross-validated within each set, because replaying all of spectrum is slow. RAGTruth has no ids to read it at."""
    data = Dataset.of(Study([], [planted_citations.labelled(item) for item in items], cache).examples(reader))
    planted_aucs("FACTUM", items, [out_of_fold(data, trainer("factum", "logistic"))[0]])
    data = Dataset.of(Study([], sampled, cache).examples(reader))
    risks, _ = out_of_fold(data, trainer("factum", "logistic"))
    for row, strata in {"AUC": None, "AUC within generators": data.generators}.items():
        note_auc(f"spectrum sample, {row}", "FACTUM", data.groups, data.unsupported, risks, strata)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of spectrum.jsonl and the others")
    parser.add_argument("--cache", type=Path, default=defaults.cache_folder())
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--skip", nargs="*", default=[], choices=["default", "fast", *PEERS])
    arguments = parser.parse_args()
    data, cache, precision = arguments.data, arguments.cache, arguments.precision
    sets = {"spectrum": samples.citations(data, "spectrum"), **samples.ragtruth(data)}
    sampled = {name: samples.sample(sets[name]) for name in ("spectrum", "qa")}
    model, items = load(defaults.MODEL, precision=precision), list(planted_citations.items())

    for name in (name for name in ("default", "fast") if name not in arguments.skip):
        held = HeldOut(name, model, sets["spectrum"] + sets["qa"], cache)
        cited, judged = held.corpus.citation != UNKNOWN, held.corpus.claim != UNKNOWN
        labelled_set("spectrum", held, held.rows(sets["spectrum"], "labelled") & cited, claims=False, budget=True)
        labelled_set("spectrum sample", held, held.rows(sampled["spectrum"], "labelled") & cited, claims=False)
        by_sentence(held, sets["qa"], held.rows(sets["qa"], "labelled") & judged)
        labelled_set("RAGTruth qa, claims", held, held.rows(sets["qa"], "labelled") & judged, claims=True, budget=True)
        labelled_set("RAGTruth qa sample, claims", held, held.rows(sampled["qa"], "labelled") & judged, claims=True)
        without_spectrum(held, sets["spectrum"])
        planted(held, items)
        if name == "default":
            real_repairs(held, sets["spectrum"], read_all(data / "questions.jsonl", Question))
            left_out("expertqa sample", held, samples.sample(samples.citations(data, "expertqa")), claims=False)
            for task in ("summary", "data2txt"):
                left_out(f"RAGTruth {task} sample", held, sets[task], claims=True)
    if "factum" not in arguments.skip:
        factum(Reader(model, Replay()), sampled["spectrum"], items, cache)
    for peer in (peer for peer in peers.MODELS if peer not in arguments.skip):
        nli_peer(peer, "spectrum sample", sampled["spectrum"], cache, precision, claims=False)
        nli_peer(peer, "RAGTruth qa sample, claims", sampled["qa"], cache, precision, claims=True)
        answers = [Answer.of(item.record) for item in items]
        queries: list[Query] = [answer.about_citation(answer.parsed.mentions[0]) for answer in answers]
        planted_aucs(peer, items, peers.doubts(peer, queries, cache, precision))

    columns = list(dict.fromkeys(column for cells in TABLE.values() for column in cells))
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for row, cells in TABLE.items():
        print(f"| {row} |", " | ".join(cells.get(column, "") for column in columns), "|")


if __name__ == "__main__":
    main()
