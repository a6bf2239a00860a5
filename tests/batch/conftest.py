import json

import pytest

from citetrace.cli import main


@pytest.fixture(scope="session")
def long_file(labelled_file, tmp_path_factory):
    """120 records in several batches, one of them broken. A source that nothing cites fills the batches cheaply."""
    records = [json.loads(line) for line in labelled_file.read_text().splitlines()] * 3
    lines = [json.dumps(r | {"id": n, "sources": [*r["sources"], "." * 1500]}) for n, r in enumerate(records)]
    lines[7] = "{broken"
    path = tmp_path_factory.mktemp("long") / "long.jsonl"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def unbroken(long_file, detector_file):
    output = long_file.with_name("unbroken.jsonl")
    with pytest.raises(SystemExit, match="2"):
        main(["check", str(long_file), "--detector", str(detector_file), "-o", str(output)])
    return output.read_bytes()
