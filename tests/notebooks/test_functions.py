"""`citetrace.label` and `citetrace.compare`, given records."""

import copy
import dataclasses
import json

import pandas
import pytest
import tiny
from notebooks.awkward import ITEMS

import citetrace
from citetrace import CitetraceError


@pytest.fixture
def records(labelled_file):
    return [json.loads(line) for line in labelled_file.read_text().splitlines()[:6]]


def test_records_a_frame_and_a_file_get_the_same_labels_in_silence(records, nli_folder, tmp_path, capsys):
    records = [record | {"id": f"r{number}"} for number, record in enumerate(records)]
    before, path = copy.deepcopy(records), tmp_path / "in.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    logged = pandas.DataFrame(records).rename(columns={"answer": "reply"})
    first, second = (citetrace.label(given, model=nli_folder) for given in (iter(records), path))
    third = citetrace.label(logged, model=nli_folder, fields={"answer": "reply"})
    assert first.records == second.records != records == before
    assert first.to_frame().equals(third.to_frame())
    assert first.to_frame()["earlier"].tolist() == ["none", "full", "full"] * 2
    assert first.to_frame()["support"].tolist() == [record["labels"][0]["support"] for record in first.records]
    assert (first.report.labelled, first.report.agreements[0].first, capsys.readouterr()) == (6, "records", ("", ""))
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.records = []


def test_people_fill_in_a_sheet_and_sets_of_records_are_compared(records, tmp_path):
    sheet = tmp_path / "sheet.csv"
    assert citetrace.label(records, judge="people", sample=4).save_sheet(sheet) == 4
    pandas.read_csv(sheet).assign(support="none").to_csv(sheet)
    people = citetrace.label(records, sheet=sheet)
    assert repr(people) == "<Labelled: 4 citations, 4 labelled, 4 unsupported>"
    agreements = citetrace.label(people.records, compare=[sheet, records]).report.agreements
    truly = people.to_frame()["earlier"].eq("none").mean()
    assert [(one.second, one.same.value) for one in agreements] == [(str(sheet), 1), ("set 2", truly), ("set 2", truly)]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (None, {"judge": "gpt"}, "field 'judge': input should be 'verifier'"),
        (None, {"runs": 0}, "field 'runs'"),
        (None, {"temperatures": [0, -1]}, r"field 'temperatures\[1\]'"),
        (None, {"judge": "endpoint"}, "go together"),
        ({"answer": "A [1]."}, {}, "give a path or an iterable of records, not a dict"),
        ([{"answer": "A [1].", "sources": ["A."]}, {"sources": ["A."]}], {}, "record 2: .*answer"),
        ([], {}, "no answer cites a source"),
    ],
)
def test_label_refuses_bad_input(records, given, options, message):
    with pytest.raises(CitetraceError, match=message):
        citetrace.label(records if given is None else given, **options)


def test_a_frame_and_a_list_give_the_same_comparison_in_silence(comparison, capsys):
    frame = pandas.DataFrame(ITEMS[:2]).assign(triger="a")
    with pytest.warns(UserWarning, match="not used: triger"):
        again = citetrace.compare(frame, models=[tiny.model()], tokenizer=tiny.tokenizer(), methods="none", resamples=2)
    assert [item.behaviour for item in again.items] == [item.behaviour for item in comparison.items]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("suite", "options", "message"),
    [
        ([], {}, "no items"),
        ({"prompt": "a"}, {}, "not a dict"),
        (["a", {"expected": "b"}], {}, "item 2: missing field 'prompt'"),
        ("shortcuts", {"limit": 0}, "limit must be a whole number of 1 or more"),
        ("shortcuts", {"models": []}, "at least one model"),
        ("racing-thoughts", {"form": "essay"}, "unknown form 'essay'"),
    ],
)
def test_compare_refuses_bad_input(suite, options, message):
    with pytest.raises(CitetraceError, match=message):
        citetrace.compare(suite, **{"models": "./absent"} | options)


def test_two_models_of_one_name_are_not_pooled():
    with pytest.raises(CitetraceError, match="two models are named LlamaForCausalLM"):
        citetrace.compare("shortcuts", models=[tiny.model(), tiny.model(seed=1)], tokenizer=tiny.tokenizer())
