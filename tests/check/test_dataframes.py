"""A DataFrame is checked as its records are, and results become one."""

import numpy as np
import pandas
import pytest
from langchain_core.documents import Document

from citetrace import Checker, CitetraceError
from citetrace.check.views.dataframes import to_frame
from citetrace.io.dataframes import records_in

SOURCES = ["The house table window garden.", "The river money forest trunk."]
RECORDS = [
    {"question": "What?", "contexts": SOURCES, "answer": "The house table window garden [1][7]. It is 9 m.", "n": 1},
    {"question": None, "contexts": SOURCES, "answer": "The river money forest trunk [2].", "n": None},
    {"question": "What?", "contexts": SOURCES, "answer": None, "n": 3},
]


@pytest.fixture(scope="module")
def checker(verifier_file):
    return Checker(verifier_file, keep="n", keep_text=True)


@pytest.fixture(scope="module")
def results(checker):
    return list(checker.check_many(record | {"id": number} for number, record in enumerate(RECORDS)))


@pytest.mark.parametrize("cell", [list, np.array, str, lambda texts: [Document(text) for text in texts]])
@pytest.mark.parametrize("nullable", [False, True])
def test_cells_and_gaps_are_read_as_records_are(checker, results, cell, nullable):
    frame = pandas.DataFrame([record | {"contexts": cell(SOURCES)} for record in RECORDS])
    assert list(checker.check_many(frame.convert_dtypes() if nullable else frame)) == results


def test_a_row_is_named_by_its_id_or_else_its_index(checker):
    def read(frame):
        return [(one.id, one.meta["n"]) for one in checker.check_many(frame)]

    frame = pandas.DataFrame(RECORDS).iloc[[2, 0]]
    assert read(frame) == [("2", 3), ("0", 1)]
    assert read(frame.assign(qid=[np.nan, 8])) == [("2", 3), ("8", 1)]
    assert read(frame.astype({"n": int}).set_index(["question", "n"])) == [("What?/3", 3), ("What?/1", 1)]
    with pytest.raises(CitetraceError, match="two columns are named 'n'"):
        checker.check_many(pandas.concat([frame, frame.n], axis=1))


def test_polars_is_read_too(checker, results):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(RECORDS).with_row_index("id")
    assert list(checker.check_many(frame)) == results
    with pytest.raises(CitetraceError, match="collect"):
        checker.check_many(frame.lazy())


def test_a_frame_has_a_row_for_each_answer_claim_or_citation_and_for_each_failure(results):
    answers, claims, citations = (to_frame(iter(results), by) for by in ("answer", "claim", "citation"))
    assert list(answers.status) == [results[0].status, results[1].status, "unchecked"]
    assert answers.loc[0, ["claims", "uncited_claims", "citations"]].tolist() == [2, 1, 2]
    assert answers.flagged_citations[0] == 1 + (results[0].citations[0].verdict != "ok")
    assert answers["meta.n"].tolist() == [1, pandas.NA, 3]
    assert (list(claims.id), list(claims.sources[:3])) == (["0", "0", "1", "2"], [["1", "7"], [], ["2"]])
    assert list(claims.risk[:2]) == [claim.risk for claim in results[0].claims]
    assert citations.loc[1, ["source", "verdict"]].tolist() == ["7", "no_such_source"]
    assert citations.loc[2, ["text", "evidence"]].tolist() == [results[1].claims[0].text, SOURCES[1]]
    for by, frame in {"answer": answers, "claim": claims, "citation": citations}.items():
        assert frame.error.dropna().tolist() == [results[2].error]
        assert to_frame([], by).dtypes.equals(frame.dtypes[:-1])


def test_a_file_of_results_gives_the_same_frame(results, tmp_path):
    (tmp_path / "results.jsonl").write_text("".join(f"{one.to_json()}\n" for one in results))
    assert to_frame(str(tmp_path / "results.jsonl"), "claim").equals(to_frame(results, "claim"))


def test_other_arguments_are_refused(results):
    with pytest.raises(CitetraceError, match="by must be"):
        to_frame(results, "source")
    with pytest.raises(CitetraceError, match="not int"):
        to_frame(3)
    with pytest.raises(CitetraceError, match="iterable of records, not a NoneType"):
        list(records_in(None))
    with pytest.raises(CitetraceError, match="not dict"):
        to_frame(RECORDS)
