"""What docs/architecture.md says of the code, where import-linter cannot hold it."""

import json
import sys
import typing
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import numpy as np

import citetrace
from citetrace.check.result import Evidence
from citetrace.check.scorers import loading
from citetrace.check.scorers.scorer import Score

RECORD = {"sources": ["The house is 20 metres tall.", "The river."], "answer": "The house is 20 metres tall [2]."}


def test_no_files_import_each_other_in_a_cycle():
    graph = grimp.build_graph("citetrace", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # a cycle raises


def test_the_public_annotations_can_be_evaluated():
    for function in (citetrace.Checker.__init__, citetrace.Tracer.__init__, citetrace.read_signals):
        assert str in typing.get_args(typing.get_type_hints(function)["model"])


def test_a_plain_check_runs_code_in_at_most_25_files(verifier_file):
    checker, files = citetrace.Checker(verifier_file), set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        checker.check(RECORD)
    finally:
        sys.setprofile(None)
    own = sorted(file.name for file in files if file.is_relative_to(Path(citetrace.__file__).parent))
    assert "verifier.py" in own
    assert len(own) <= 25, " ".join(own)


def test_a_new_scorer_adds_its_signals_with_one_row_in_the_table(detector_file, tmp_path, monkeypatch):
    class Length:
        def score(self, queries):
            evidence = Evidence(source="1", start=0, end=0)
            return [Score({"length": np.float32([len(query.text)])}, evidence, [], []) for query in queries]

    def load_length(detector, runtime):
        return Length() if "length" in detector.signals else None

    monkeypatch.setattr(loading, "SCORERS", [*loading.SCORERS, load_length])
    data = json.loads(detector_file.read_text())
    data["citations"]["classifier"]["weights"]["length"] = [-1.0]
    (tmp_path / "longer.json").write_text(json.dumps(data))
    before, after = (citetrace.Checker(path).check(RECORD) for path in (detector_file, tmp_path / "longer.json"))
    assert after.citations[0].risk < before.citations[0].risk
