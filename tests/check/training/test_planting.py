import json
import random

import pytest

from citetrace import Checker
from citetrace.check.detector import load_detector
from citetrace.check.training.dataset import cases_of
from citetrace.io.records import LabelledRecord


@pytest.fixture(scope="module")
def unlabelled():
    chance, records = random.Random(0), []
    for number in range(30):
        one, two, *others = chance.sample("house table window garden book river forest trunk town firm".split(), 6)  # noqa: SIM905
        fact = f"The {one} of Anna is near {chance.randint(2, 90)} large {two}s"
        sources = [f"{fact}. Some {others[0]} food.", f"Green {others[1]} and {others[2]} opened."]
        records.append({"question": f"Question {number}?", "sources": sources, "answer": f"{fact} [1]."})
    return records


def test_each_kind_of_fault_changes_the_claim_or_its_source_and_is_labelled(unlabelled):
    kinds = set()
    for original, *planted in cases_of([LabelledRecord(**record) for record in unlabelled], planted=True):
        assert (original.kind, original.citation, original.claim) == ("assumed", 0, 0)
        for case in planted:
            kinds.add(case.kind)
            same_source = case.query.overlap_passage.text == original.query.overlap_passage.text
            assert same_source == (case.query.text != original.query.text) == (case.kind not in ("swap", "removal"))
            assert (case.citation, case.claim) == {"harmless": (0, 0), "invention": (0, 1)}.get(case.kind, (1, 1))
    assert kinds == {"swap", "removal", "number", "name", "negation", "invention", "harmless"}


@pytest.mark.parametrize("method", ["citetrace", "fast"])
def test_a_detector_is_fitted_without_labels(citetrace, unlabelled, model_folder, tmp_path, method):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, unlabelled)))
    command = ["fit", tmp_path / "log.jsonl", "-o", tmp_path / "mine.json", "--model", model_folder, "--method", method]
    assert "--planted" in citetrace(*command)[2]
    status, out, _ = citetrace(*command, "--planted")
    assert (status, "AUC on planted" in out, "Flags that are right" in out) == (0, True, False)
    answer = "The town of Anna is near 12 large books [1]."
    sources = [answer.replace("12", number).replace(" [1]", "") for number in ("70", "12")]
    result = Checker(tmp_path / "mine.json").check(sources=sources, answer=answer)
    assert result.repaired == answer.replace("[1]", "[2]")
    assert [span.of(answer) for span in result.claims[0].unsupported] == ["12"]


def test_recalibration_keeps_the_weights_and_follows_the_new_labels(citetrace, detector_file, labelled_file, tmp_path):
    lines = labelled_file.read_text().splitlines()
    # Stricter people, who reject half of the citations that the detector takes for good.
    stricter = [line.replace('"full"', '"none"') if number % 2 else line for number, line in enumerate(lines)]
    (tmp_path / "few.jsonl").write_text("\n".join(stricter))
    assert citetrace("fit", tmp_path / "few.jsonl", "--recalibrate", detector_file, "-o", tmp_path / "new.json")[0] == 0
    assert (
        load_detector(tmp_path / "new.json").citations.classifier == load_detector(detector_file).citations.classifier
    )
    old, new = (
        [result.citations[0].risk for result in Checker(path).check_many(map(json.loads, lines))]
        for path in (detector_file, tmp_path / "new.json")
    )
    assert sum(new) == pytest.approx(sum('"none"' in line for line in stricter), abs=1)
    assert sum(old) < sum(new) - 5
