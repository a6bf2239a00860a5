import csv
import json
import resource
import signal
import subprocess
import sys
import time

import pyarrow.parquet
import pytest

from citetrace.batch.journal import Journal


@pytest.fixture
def check(citetrace, detector_file, long_file):
    return lambda *options, file=long_file: citetrace("check", file, "--detector", detector_file, *options)


@pytest.fixture
def start(detector_file, long_file):
    command = [sys.executable, "-m", "citetrace", "check", long_file, "--detector", detector_file]
    return lambda *options, **how: subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True, **how)


def test_a_killed_run_resumes_to_the_results_of_an_unbroken_one(check, start, unbroken, tmp_path):
    output = tmp_path / "out.jsonl"
    with start("-o", output) as process:
        while process.poll() is None and not (output.exists() and output.stat().st_size):
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing" in check("-o", output, "--resume")[2]
        process.kill()
    assert 0 < output.stat().st_size < len(unbroken)
    status, _, err = check("-o", output, "--resume")
    assert (status, output.read_bytes()) == (2, unbroken)
    assert "119 answers" in err
    assert (check("-o", output, "--resume")[0], output.read_bytes()) == (2, unbroken)


def test_a_full_disk_cuts_a_line_in_two_and_loses_nothing(check, start, unbroken, tmp_path):
    output, room = tmp_path / "out.jsonl", len(unbroken) // 2
    with start("-o", output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as process:
        assert "add --resume to finish" in process.stderr.read()
    assert (process.returncode, output.stat().st_size) == (2, room)
    check("-o", output, "--resume")
    assert output.read_bytes() == unbroken


@pytest.fixture
def interrupted(check, monkeypatch):
    def run(output):
        keep, kept = Journal.keep, []

        def keep_some(self, outcome):
            if len(kept) == 50:
                raise KeyboardInterrupt
            kept.append(keep(self, outcome))

        with monkeypatch.context() as patch:
            patch.setattr(Journal, "keep", keep_some)
            assert check("-o", output)[0] == 130
        return output

    return run


def test_a_table_is_written_whole_after_ctrl_c(check, interrupted, unbroken, tmp_path):
    output = interrupted(tmp_path / "out.parquet")
    assert "--resume" in check("-o", output)[2]
    check("-o", output, "--resume")
    rows = pyarrow.parquet.read_table(output).to_pylist(maps_as_pydicts="strict")
    for row, line in zip(rows, map(json.loads, unbroken.splitlines()), strict=True):
        assert {name: row[name] for name in line} == line
    assert check("-o", output, "--resume")[::2] == (2, f"{output} is complete.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".out.parquet.run", "out.parquet"]


def test_another_input_detector_or_budget_is_refused(check, interrupted, long_file, detector_file, tmp_path):
    output = interrupted(tmp_path / "out.jsonl")
    before = output.read_bytes()
    (tmp_path / "other.jsonl").write_bytes(long_file.read_bytes().replace(b"house", b"mouse", 1))
    (tmp_path / "other.json").write_text(detector_file.read_text().replace('"tiny"', '"other"'))
    assert "another input" in check("-o", output, "--resume", file=tmp_path / "other.jsonl")[2]
    assert "another detector" in check("-o", output, "--resume", "--detector", tmp_path / "other.json")[2]
    assert "another choice of options" in check("-o", output, "--resume", "--max-false-alarms", 0.2)[2]
    (tmp_path / ".out.jsonl.run").unlink()
    assert "cannot resume" in check("-o", output, "--resume")[2]
    assert output.read_bytes() == before


def test_csv_cells_stay_text(check, tmp_path):
    record = {"id": "=1+1", "sources": ["@SUM(A1) é"], "answer": "+cmd é [1]."}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    check("-o", tmp_path / "out.csv", file=tmp_path / "in.jsonl")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["id"], row["claim"], row["evidence"]) == ("'=1+1", "'+cmd é", "'@SUM(A1) é")
