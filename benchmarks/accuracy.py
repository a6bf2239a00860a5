"""`default` or `fast` beside its peers, with 95% intervals that resample questions.

"sealed" is the quarter of the questions that no setting was chosen on, and "folds" is the rest. Both are scored out of
fold, by the shipped network that was not trained on the question. The workplace test set is scored as users get it.

Reading every question takes hours in float32. `--share 0` reads only the sealed ones; "left_out" then fits on those.

Usage: python benchmarks/accuracy.py --data FOLDER [--detector fast] [--share 1] [--parts sealed ...]
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rebuild
import repairs
import sets
import systems
import workplace

from citetrace import stats
from citetrace.check.answers import Answer
from citetrace.check.detector import load_detector
from citetrace.check.scorers.loading import load_models
from citetrace.check.scorers.probe import KINDS, load_probes
from citetrace.check.training.probes import target_of
from citetrace.check.training.verifier import EncodedQuery, assign_folds, fit_verifier
from citetrace.check.verdicts import Rules
from citetrace.io.records import LabelledRecord, Record
from citetrace.stats import Bootstrap
from citetrace.text.words import stems

PUBLIC = ("spectrum", "wice", "expertqa", "ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt")
MODERN_SHARE = 0.08
PARTS = ("workplace", "folds", "sealed", "left_out", "modern", "repair", "words")
TABLE: dict[str, dict[str, str]] = defaultdict(dict)


def note(row: str, column: str, groups: Sequence[str], measure, *arrays: np.ndarray) -> None:
    """Enter a figure, which `measure` takes from bootstrap weights and the arrays."""
    found = Bootstrap.estimate(measure(Bootstrap(groups).weights, *arrays))
    TABLE[row]["n"] = f"{len(groups):,}"
    TABLE[row][column] = f"{found.value:.3f} ({found.low:.2f} to {found.high:.2f})" if found else ""


def print_table() -> None:
    """Print the figures entered so far as Markdown, and forget them."""
    columns = list(dict.fromkeys(column for cells in TABLE.values() for column in cells))
    print("| |", " | ".join(columns), "|\n|" + "---|" * (len(columns) + 1))
    for row, cells in TABLE.items():
        print(f"| {row} |", " | ".join(cells.get(column, "") for column in columns), "|")
    print(flush=True)
    TABLE.clear()


@dataclass(frozen=True)
class Judged:
    """Labelled citations or sentences, with one system's risks."""

    groups: np.ndarray
    bad: np.ndarray
    risks: np.ndarray
    flagged: np.ndarray | None

    def auc(self, row: str, column: str, among: np.ndarray | slice = slice(None)) -> None:
        note(f"{row}: AUC", column, self.groups[among], stats.auc, self.bad[among], self.risks[among])

    def rates(self, row: str, column: str) -> None:
        for name, among in {"good": ~self.bad, "faulty": self.bad}.items() if self.flagged is not None else ():
            note(f"{row}: {name} flagged", column, self.groups[among], stats.rate, self.flagged[among])


class Benchmark:
    def __init__(self, recipe: rebuild.Recipe, share: float, slow_on: Sequence[str], most: int | None = None) -> None:
        self.recipe, self.share, self.slow_on, self.most = recipe, share, slow_on, most
        self.name, self.shipped = recipe.name, load_detector(recipe.name)
        self.probes = load_probes(self.shipped.read_probes())
        cases = [case for name in rebuild.FITTED for case in sets.cases(name, self.recipe.records[name])]
        self.fold_of = assign_folds(cases)
        if len(self.fold_of) != self.shipped.fitted_on.questions:
            raise SystemExit("the shipped detector was fitted on other questions, so its folds are unknown")
        self.held_out = systems.HeldOutVerifier(self.recipe.entailment, self.probes, self.fold_of)

    @cached_property
    def examples(self) -> list[EncodedQuery]:
        return [one for name in (*PUBLIC, "workplace_fit") for one in self.recipe.examples(name, self.share, self.most)]

    @cached_property
    def no_model(self) -> systems.System:
        return systems.no_model([one for one in self.examples if one.dataset in rebuild.FITTED], self.fold_of)

    def systems_for(self, name: str) -> dict[str, systems.System]:
        """The peers that need a model of their own run only on the sets of `--slow-on`."""
        found = {
            self.name: systems.verifier(self.shipped, self.probes, self.fold_of),
            "as it comes": systems.unprobed(),
        }
        if name in self.slow_on:
            found |= {"base": systems.base(self.recipe.runtime), "reread": systems.reread(self.recipe.runtime)}
        return found | {"no model": self.no_model, "word overlap": systems.word_overlap()}

    def judge(self, name: str, examples: Sequence[EncodedQuery], risks: np.ndarray, thresholds) -> Judged:
        """Take a set by citation, or by sentence. In RAGTruth a sentence that is not a claim has a risk of 0."""
        head = int(name.startswith(("ragtruth", "workplace")))
        labels = np.array([(one.case.citation, one.case.claim)[head] for one in examples])
        rows = [
            (one.case.record.group, label, risk) for one, label, risk in zip(examples, labels, risks[head], strict=True)
        ]
        if name.startswith("ragtruth"):
            groups = {group for group, _, _ in rows}
            rows += [(group, bad, 0.0) for group, bad in self.not_claims[name] if group in groups]
        groups, labels, risks = map(np.array, zip(*(row for row in rows if row[1] >= 0), strict=True))
        return Judged(groups, labels == 1, risks, thresholds and risks >= thresholds[head])

    @cached_property
    def not_claims(self) -> dict[str, list[tuple[str, int]]]:
        return {name: list(sets.not_claims(name, self.recipe.records[name])) for name in PUBLIC if "ragtruth" in name}

    def folds(self) -> None:
        self.score([one for one in self.examples if not is_sealed(one)], "folds")

    def sealed(self) -> None:
        self.score([one for one in self.examples if is_sealed(one)], "sealed")

    def score(self, of_all: Sequence[EncodedQuery], part: str) -> None:
        for name in dict.fromkeys(one.dataset for one in of_all):
            examples, found = [one for one in of_all if one.dataset == name], {}
            for column, system in self.systems_for(name).items():
                risks = system.risks([(one.case.query, one.read) for one in examples])
                found[column] = self.judge(name, examples, risks, system.thresholds)
                found[column].auc(f"{name}, {part}", column)
                found[column].rates(f"{name}, {part}", column)
            strata = np.unique([one.case.record.generator or "" for one in examples], return_inverse=True)[1]
            for column, one in found.items() if name == "spectrum" else ():
                row, risks = f"spectrum, {part}", (one.bad, one.risks)
                note(f"{row}, within generators: AUC", column, one.groups, stats.auc, *risks, strata)
                note(f"{row}: lead over word overlap", column, one.groups, lead, *risks, found["word overlap"].risks)

    def left_out(self) -> None:
        """RAGTruth's three tasks leave together. ExpertQA is never fitted on."""
        for left in ("spectrum", "wice", "ragtruth", "expertqa", "workplace"):
            system = systems.verifier(self.shipped, self.probes) if left == "expertqa" else self.without(left)
            for name in (name for name in (*PUBLIC, "workplace_fit") if name.startswith(left)):
                examples = [one for one in self.examples if one.dataset == name]
                for column, one in {self.name: system, "word overlap": systems.word_overlap()}.items():
                    risks = one.risks([(example.case.query, example.read) for example in examples])
                    judged = self.judge(name, examples, risks, one.thresholds)
                    judged.auc(f"{name}, left out", column)
                    judged.rates(f"{name}, left out", column)

    def without(self, left: str) -> systems.System:
        fitted_on = [one for one in self.examples if one.dataset in rebuild.FITTED and not one.dataset.startswith(left)]
        fit = fit_verifier(fitted_on, rebuild.PREVALENCE)
        return systems.verifier(fit.heads, fit.probes)

    def modern(self) -> None:
        """Labels are by answer, so an answer has its riskiest claim's risk. Every inconsistent answer is read."""
        system = self.without("ragtruth")  # they share its questions
        lines = map(json.loads, (self.recipe.data / "modern.jsonl").read_text(encoding="utf-8").splitlines())
        records = [one for one in lines if not one["consistent"] or sets.draw(one["id"]) < MODERN_SHARE]
        answers = [Answer.of(Record.model_validate(record)) for record in records]
        read = [self.read([answer.about_claim(claim) for claim in answer.claims]) for answer in answers]
        groups, bad = np.array([one["group"] for one in records]), np.array([not one["consistent"] for one in records])
        for column, one in {"word overlap": systems.word_overlap(), self.name: system}.items():
            risks = [one.risks(claims)[1] if claims else np.zeros(0) for claims in read]
            Judged(groups, bad, np.array([r.max(initial=0) for r in risks]), None).auc("modern, by answer", column)
        good = [
            (group, r) for group, of_one, is_bad in zip(groups, risks, bad, strict=True) for r in of_one if not is_bad
        ]
        groups, risks = map(np.array, zip(*good, strict=True))
        note("modern, left out: good flagged", self.name, groups, stats.rate, risks >= system.thresholds[1])

    def read(self, queries) -> list[systems.Read]:
        queries = [query for query in dict.fromkeys(queries) if query.sources]
        found = zip(queries, self.recipe.entailment.read(queries), strict=True)
        return [(query, read) for query, read in found if not isinstance(read, str)]

    def workplace(self) -> None:
        """A sentence has the highest risk of its claim and its citations, and is flagged if any of them is."""
        sentences = list(test_sentences())
        read = [self.read(queries) for _, _, queries in sentences]
        groups, bad = np.array([r["group"] for r, _, _ in sentences]), np.array([f["faulty"] for _, f, _ in sentences])
        faults = np.array([fault["fault"] for _, fault, _ in sentences])
        asked, cited = (np.array([r[key] for r, _, _ in sentences]) for key in ("language", "source_language"))
        subsets = {
            "English": (asked == "en") & (cited == "en"),
            "other languages and across": (asked != "en") | (cited != "en"),
            "across languages": asked != cited,
            **{code: (asked == code) | (cited == code) for code in ("de", "es", "fr", "zh", "ja")},
            **{fault: ~bad | (faults == fault) for fault in workplace.KINDS},
        }
        for column, system in self.systems_for("workplace_test").items():
            judged = Judged(groups, bad, *by_sentence(system, read))
            judged.auc("workplace test", column)
            judged.rates("workplace test", column)
            for name, among in subsets.items():
                judged.auc(f"workplace test, {name}", column, among)

    def repair(self) -> None:
        sealed = [record for record in self.recipe.records["spectrum"] if sets.is_sealed(record["group"])]
        test = [record for record in self.recipe.records["workplace_test"] if record["id"].endswith("a")]
        for name, records in {"spectrum": sealed, "workplace_test": test}.items():
            checkers = {self.name: (self.shipped, [self.held_out])}
            if name in self.slow_on:
                released = load_detector("reread")
                checkers["reread"] = released, load_models(released, self.recipe.runtime).scorers
            for row, swapped in {"swaps pointed back": True, "good citations moved": False}.items():
                trials = [trial for trial in repairs.trials(records) if trial.swapped == swapped]
                for column, checker in checkers.items():
                    outcomes = np.array([repairs.outcome(trial, *checker) for trial in trials])
                    note(f"{name}: {row}", column, [one.record.group for one in trials], stats.rate, outcomes)

    def words(self) -> None:
        """On sealed faulty claims: is the kind right, and are the words in doubt those of the labelled spans?"""
        rules = Rules(self.shipped)
        for name in ("ragtruth", "workplace"):
            examples = [e for e in self.examples if e.dataset.startswith(name) and is_sealed(e) and e.case.claim == 1]
            rows = []
            for one, score in zip(examples, self.held_out.score([one.case.query for one in examples]), strict=True):
                found, record, words = rules.assess(one.case.query, score), one.case.record, one.read[0].words
                known = set(stems(one.read[0].pair.passage.text))
                marks = [
                    [any(span.start < end and start < span.end for span in spans) for start, end in words]
                    for spans in (record.unsupported_spans, found.doubted_words)
                ]
                marks.append([not known.issuperset(stems(record.answer[start:end])) for start, end in words])
                rows.append((record.group, target_of(one.case, one.read[0]).kind, KINDS.index(found.kind), marks))
            groups, kinds, said, marks = zip(*rows, strict=True)
            note(f"{name}, sealed: kind right", self.name, groups, stats.rate, np.equal(kinds, said))
            note(f"{name}, sealed: kind right", "no model", groups, stats.rate, kinds == np.bincount(kinds).argmax())
            groups = [group for group, of_one in zip(groups, marks, strict=True) for _ in of_one[0]]
            labelled, *shown = np.concatenate(marks, axis=1)
            for column, doubted in zip((self.name, "word overlap"), shown, strict=True):
                note(f"{name}, sealed: words in doubt that are right", column, groups, stats.rate, labelled, doubted)
                note(f"{name}, sealed: faulty words in doubt", column, groups, stats.rate, doubted, labelled)


def is_sealed(example: EncodedQuery) -> bool:
    return sets.is_sealed(example.case.record.group)


def lead(weights: np.ndarray, bad: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return stats.auc(weights, bad, ours) - stats.auc(weights, bad, theirs)


def test_sentences() -> Iterator[tuple[dict, dict, list]]:
    """Yield each written claim's record, its label, and the queries that `check` asks of it."""
    for record in workplace.records("test"):
        answer = Answer.of(LabelledRecord.model_validate(record))
        for fault in record["faults"]:
            spans = ((claim, answer.parsed.sentences[claim].span) for claim in answer.claims)
            claims = [claim for claim, span in spans if span.start < fault["end"] and fault["start"] < span.end]
            mentions = [m for claim in claims for m in answer.citing.get(claim, ()) if not answer.unreadable_reason(m)]
            yield record, fault, [*map(answer.about_claim, claims), *map(answer.about_citation, mentions)]


def by_sentence(system: systems.System, read: list[list[systems.Read]]) -> tuple[np.ndarray, np.ndarray | None]:
    """Give each sentence's risk and flag."""
    owners, counted = [], []
    for owner, of_one in enumerate(read):
        for query, verification in of_one:
            is_claim = query == query.answer.about_claim(query.claim)
            if is_claim or system.judges_parts:
                owners.append(owner)
                is_citation = system.judges_parts and len(query.sources) == 1 and query.claim in query.answer.citing
                counted.append(((query, verification), (is_citation, is_claim)))
    each = system.risks([one for one, _ in counted]) * np.array([heads for _, heads in counted]).T
    risks, flagged = np.zeros(len(read)), np.zeros(len(read), dtype=bool)
    np.maximum.at(risks, owners, each.max(axis=0))
    if system.thresholds is None:
        return risks, None
    np.logical_or.at(flagged, owners, (system.thresholds <= each.T).any(axis=1))
    return risks, flagged


def main() -> None:
    parser = rebuild.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--share", type=float, default=1, help="of the questions that are not sealed")
    parser.add_argument("--most", type=int, help="cases of each set")
    parser.add_argument("--slow-on", nargs="*", default=[*PUBLIC, "workplace_test"], help="sets for base and reread")
    arguments = parser.parse_args()
    benchmark = Benchmark(rebuild.Recipe.of(arguments), arguments.share, arguments.slow_on, arguments.most)
    for part in arguments.parts:
        getattr(benchmark, part)()
        print_table()


if __name__ == "__main__":
    main()
