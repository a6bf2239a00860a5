"""With retrieval misses and generator errors planted in real records, is the blame right?

The workplace test set and the sealed questions of spectrum and WiCE are measured; `--unsealed` gives the questions that
settings may be chosen on. A question that the detector was fitted on is read by the network that was not trained on it.

Usage: python benchmarks/blame.py --data FOLDER [--detector fast] [--sizes 20 20 20] [--parts causes ...] [--unsealed]
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import rebuild
import sets
import workplace
from accuracy import Benchmark, note, print_table
from planted_blame import KINDS, Planted, Trial
from sklearn.ensemble import RandomForestClassifier

from citetrace import stats
from citetrace.check.answers import Answer
from citetrace.check.causes import OF_CLAIMS, finding_of, finding_of_reference
from citetrace.check.checker import check_answers
from citetrace.check.corpus import Corpus, as_retrieved
from citetrace.check.result import Result
from citetrace.check.retrieval import Indexed, Retriever
from citetrace.check.scorers.loading import Models
from citetrace.check.scorers.scorer import Findings
from citetrace.check.verdicts import Rules
from citetrace.io.records import LabelledRecord, Source
from citetrace.text.words import stems

SETS = ("workplace", "spectrum", "wice")
PARTS = ("causes", "reference", "disagreements", "cost")
NAMES = {finding: name for name, finding in OF_CLAIMS.items()}
BASELINE_TRIALS = 30  # of each kind


def chosen(trials: Iterable[Trial], each: int, kinds: Iterable[str] = KINDS) -> list[Trial]:
    """Take a fixed sample of each kind, which a larger sample contains."""
    ordered = sorted(trials, key=lambda one: sets.draw(one.record.id, one.at, one.kind))
    return [trial for kind in kinds for trial in [one for one in ordered if one.kind == kind][:each]]


def overlaps(trial: Trial, corpus: Corpus) -> list[float]:
    """Give the share of the claim's words in the cited sources, in the best other one, and in the corpus."""
    answer = trial.answer
    query = answer.about_claim(answer.claims[0])
    wanted, retrieved = set(stems(query.text)), as_retrieved(trial.record.sources)

    def best(sources: Iterable[Indexed]) -> float:
        shared = (wanted.intersection(stems(one.best_statements(query.text))) for one in sources)
        return max(map(len, shared), default=0) / max(1, len(wanted))

    cited = best(answer.sources[key] for key in query.sources)
    other = best(one for key, one in answer.sources.items() if key not in query.sources)
    unretrieved = best(corpus.search(query.text, retrieved, Retriever(None)))
    return [cited, other, unretrieved, other - cited, unretrieved - max(cited, other)]


def note_causes(rows: list[tuple[str, ...]]) -> None:
    """A row has a trial's set, question and kind, the blame if it was flagged, and the baseline's."""
    names = list(dict.fromkeys(row[0] for row in rows))
    of_set, groups, kinds, found, by_words = map(np.array, zip(*rows, strict=True))
    subsets = {"all": of_set != ""} | {name: of_set == name for name in names}
    subsets |= {kind: kinds == kind for kind in KINDS}
    subsets |= {f"{name}, {kind}": (of_set == name) & (kinds == kind) for name in names for kind in KINDS}
    planted_side, side = (np.array([one and OF_CLAIMS[one].side for one in each]) for each in (kinds, found))
    commonest = Counter(kinds[found != ""]).most_common(1)[0][0]
    columns = {"right": found == kinds, "word overlap": by_words == kinds, "commonest": kinds == commonest}
    # Whatever is in no source and no corpus, the retriever could not have found.
    columns["retriever or not"] = (side == "retriever") == (planted_side == "retriever")
    for row, among in subsets.items():
        note(row, "flagged", groups[among], stats.rate, found[among] != "")
        for column, right in columns.items() if (flagged := among & (found != "")).any() else ():
            note(row, column, groups[flagged], stats.rate, right[flagged])
    for kind in KINDS:
        print(f"{kind} was blamed as", dict(Counter(map(str, found[(kinds == kind) & (found != "")]))))


class Blame:
    def __init__(self, recipe: rebuild.Recipe, sizes: dict[str, int], each: int, unsealed: bool) -> None:
        benchmark = Benchmark(recipe, 0, ())
        self.rules, self.models = Rules(benchmark.shipped), Models([benchmark.held_out])
        self.records, self.each, self.unsealed, self.sizes = recipe.records, each, unsealed, sizes
        self.indexed: dict[str, Planted] = {}

    def check(self, answer: Answer, corpus: Corpus | None = None, found: Findings | None = None) -> Result:
        return check_answers([answer], self.rules, self.models, found=found, corpus=corpus)[0]

    def planted(self, name: str, unsealed: bool) -> tuple[Planted, set[str]]:
        """Give a set with the questions to use. The workplace test set is sealed whole."""
        key = {"workplace": "workplace_fit" if unsealed else "workplace_test"}.get(name, name)
        records = self.records[key]
        groups = {one["group"] for one in records if sets.is_sealed(one["group"]) != unsealed}
        if name == "workplace":  # as many scenarios as the test set has, so that the two corpora are alike
            groups = set(sorted(groups, key=sets.draw)[:45]) if unsealed else {one["group"] for one in records}
            records = [one for one in records if one["group"] in groups]
        return self.indexed.setdefault(key, Planted(name, records)), groups

    def trials(self, name: str, each: int, unsealed: bool, kinds: Iterable[str] = KINDS) -> tuple[list[Trial], Corpus]:
        planted, groups = self.planted(name, unsealed)
        return chosen(planted.trials(groups), each, kinds), planted.corpus

    def by_words(self, name: str, trials: list[Trial], corpus: Corpus) -> np.ndarray:
        """Learn the blame from word overlap, on the unsealed questions of the same set."""
        known, its_corpus = self.trials(name, BASELINE_TRIALS, unsealed=True)
        forest = RandomForestClassifier(min_samples_leaf=3, class_weight="balanced", random_state=0)
        forest.fit([overlaps(one, its_corpus) for one in known], [one.kind for one in known])
        return forest.predict([overlaps(one, corpus) for one in trials])

    def blamed(self, trial: Trial, corpus: Corpus) -> str:
        (claim,) = self.check(trial.answer, corpus).claims
        return NAMES.get(finding_of(claim), "")

    def causes(self) -> None:
        rows = []
        for name, each in self.sizes.items():
            trials, corpus = self.trials(name, each, self.unsealed)
            for trial, guess in zip(trials, self.by_words(name, trials, corpus), strict=True):
                rows.append((name, trial.record.group, trial.kind, self.blamed(trial, corpus), guess))
        note_causes(rows)

    def reference(self) -> None:
        """A sound sentence is the reference of an answer that keeps it or drops it, with or without its source."""
        rows: dict[str, list[tuple[str, bool]]] = {"kept": [], "left out": [], "not in the sources": []}
        for trial in self.trials("workplace", self.each, self.unsealed, ["sound"])[0]:
            record, answer = trial.record, trial.answer
            sentence = answer.parsed.sentences[answer.claims[0]]
            without = {"answer": record.answer[: sentence.extent.start] + record.answer[sentence.extent.end :]}
            fewer = {"sources": [one for one in record.sources if one != trial.source]}
            for row, change in zip(rows, ({}, without, without | fewer), strict=True):
                changed = record.model_copy(
                    update=change | {"reference": answer.in_context[answer.claims[0]].words.text}
                )
                for claim in self.check(OnlyReference.of(changed)).reference_claims or ():
                    finding = finding_of_reference(claim)
                    rows[row].append((record.group, (finding.label.lower() if finding else "kept") == row))
        for row, found in rows.items():
            groups, right = map(np.array, zip(*found, strict=True))
            note(f"reference, {row}", "right", groups, stats.rate, right)

    def disagreements(self) -> None:
        """Add a source that states a claim's contradicting twin. Untouched sources are taken to agree."""
        trials = self.trials("workplace", 10**6, self.unsealed, ["sound"])[0]
        planted = list(with_rivals(trials, self.records["workplace_fit" if self.unsealed else "workplace_test"]))
        for row, ones in {"planted": planted[: self.each], "untouched": trials[: self.each * 2]}.items():
            found = np.array([bool(self.check(one.answer).disagreements) for one in ones])
            note(f"disagreements, {row}", "found", [one.record.group for one in ones], stats.rate, found)

    def cost(self) -> None:
        """Count what a plain check of untouched answers reads only for blame."""
        for name in self.sizes:
            planted, groups = self.planted(name, self.unsealed)
            records = sorted((one for one in planted.records if one.group in groups), key=lambda one: sets.draw(one.id))
            found, disagreements = Findings(), 0
            for record in records[: self.each]:
                disagreements += len(self.check(Answer.of(record), found=found).disagreements)
            extra = {query for more in found.follow_ups.values() for query in more}
            extra -= {query for more in found.alternatives.values() for query in more}
            print(
                f"{name}: {len(extra)} of {len(found.assessed)} readings were for blame; {disagreements} disagreements"
            )


class OnlyReference(Answer):
    """Has none of its own claims checked."""

    @classmethod
    def of(cls, record: LabelledRecord) -> "OnlyReference":
        answer = cls(record, replace(Answer.of(record).parsed, mentions=[]))
        vars(answer).update(claims=[])
        return answer

    abstains = False


def with_rivals(trials: Iterable[Trial], records: list[dict]) -> Iterator[Trial]:
    by_id = {record["id"]: record for record in records}
    for trial in trials:
        own = by_id[trial.record.id]
        twin = by_id[own["group"] + "ab"[own["id"].endswith("a")]]
        for true, false in zip(own["faults"], twin["faults"], strict=True):
            if true["start"] <= trial.at < true["end"] and workplace.KINDS[true["fault"]] == "contradicted":
                text = twin["answer"][false["start"] : false["end"]].replace(f"[{trial.source.id}]", "")
                sources = [*trial.record.sources, Source(id="9", title="Notice", text=text)]
                yield replace(trial, record=trial.record.model_copy(update={"sources": sources}))


def main() -> None:
    options = rebuild.parser(__doc__)
    options.add_argument("--each", type=int, default=20, help="trials of each kind, in the parts after the first")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--sizes", nargs=3, type=int, default=[20] * 3, help=f"causes of each kind in {SETS}")
    options.add_argument("--unsealed", action="store_true")
    arguments = options.parse_args()
    sizes = {name: size for name, size in zip(SETS, arguments.sizes, strict=True) if size}
    blame = Blame(rebuild.Recipe.of(arguments), sizes, arguments.each, arguments.unsealed)
    for part in arguments.parts:
        getattr(blame, part)()
        print_table()


if __name__ == "__main__":
    main()
