"""Fit `default` or `fast` again, and write it with its probes into the package.

Usage: python benchmarks/rebuild.py --data FOLDER [--cache FOLDER] [--detector fast]
"""

import argparse
from functools import partial
from pathlib import Path

import planted_edits
import sets
import workplace

from citetrace import defaults
from citetrace.check.detector import Detector
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.training.fit import as_detector, pin, with_probes
from citetrace.check.training.fitted import write_detector
from citetrace.check.training.labelled import Study
from citetrace.check.training.verifier import EncodedQuery, VerifierFit, fit_verifier, read_examples

FITTED = ("spectrum", "wice", "ragtruth_qa", "ragtruth_summary", "ragtruth_data2txt", "workplace_fit")
# About the share of faults in each of the public sets.
PREVALENCE = 0.14
MULTILINGUAL = ("MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7", "b5113eb38ab63efdd7f280f8c144ea8b13f978ce")
SMALL = ("MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33", "262ae02f29173eec1c250f90804dc7edc677dcff")
MODELS = {
    "default": partial(pin, [defaults.VERIFIER, MULTILINGUAL], defaults.RETRIEVER),
    "fast": partial(pin, [SMALL], None, premise_tokens=128),
}
# Text in any other language gets a warning.
LANGUAGES = {"default": ["Chinese", "English", "French", "German", "Japanese", "Spanish"], "fast": ["English"]}
CREDIT = (
    "Labels by people: Worledge, Hashimoto and Guestrin 2024 (Apache-2.0); WiCE, Kamoi et al. 2023 (ODC-BY); "
    "RAGTruth, Niu et al. 2024 (MIT). Model-written and model-labelled: citetrace's workplace answers"
)


class Recipe:
    """A shipped detector's models, reading through a cache, and the way from examples to a detector."""

    def __init__(self, data: Path, cache: Path, name: str = "default", precision: str | None = None) -> None:
        self.name, self.runtime = name, Runtime(cache=cache, precision=precision)
        self.entailment = MODELS[name](self.runtime)
        self.records, self.data = sets.read(data), data

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Recipe":
        return cls(arguments.data, arguments.cache, arguments.detector, arguments.precision)

    def examples(self, name: str, share: float = 1, most: int | None = None) -> list[EncodedQuery]:
        """Read a set's sealed questions, and a share of the others; `most` limits the cases, by question."""
        records = [one for one in self.records[name] if sets.is_sealed(one["group"]) or sets.draw(one["group"]) < share]
        cases = sets.cases(name, records)
        if most and len(cases) > most:
            cases = sorted(cases, key=lambda case: sets.draw(case.record.group))[:most]
        return read_examples(cases, name, self.entailment)

    def detector(self, fitted: VerifierFit) -> tuple[Detector, bytes]:
        fit = with_probes(fitted, self.entailment.settings, self.runtime)
        files = [self.data / f"{name}.jsonl" for name in ("spectrum", "wice", "ragtruth")]
        study = Study([*files, workplace.FOLDER / "workplace_fit.jsonl"], [], self.runtime)
        detector = as_detector(fit, study, name=self.name, credit=CREDIT)
        fitted_on = detector.fitted_on.model_copy(update={"languages": LANGUAGES[self.name]})
        return detector.model_copy(update={"fitted_on": fitted_on}), fit.probes


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--data", type=Path, required=True, help="the folder of spectrum.jsonl and the others")
    options.add_argument("--cache", type=Path, default=defaults.cache_folder())
    options.add_argument("--precision", help="by default, the one that users get on this machine")
    options.add_argument("--detector", choices=list(MODELS), default="default")
    return options


def main() -> None:
    recipe = Recipe.of(parser(__doc__).parse_args())
    examples = [example for name in FITTED for example in recipe.examples(name)]
    if recipe.name == "fast":
        examples += read_examples(sets.cases("edits", list(planted_edits.records())), "edits", recipe.entailment)
    fitted = fit_verifier(examples, PREVALENCE)
    write_detector(
        *recipe.detector(fitted), Path(defaults.__file__).parent / "data" / "detectors" / f"{recipe.name}.json"
    )


if __name__ == "__main__":
    main()
