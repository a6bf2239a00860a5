import gzip
import json
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_documents import column, pdf

from citetrace import CitetraceError
from citetrace.io.records import Limits
from citetrace.server.workbench.uploads import read_upload

RECORD = json.dumps({"sources": ["The house."], "answer": "A house [1]."})
BARE = json.dumps({"answer": "A house [d7].", "references": ["d7"]})
CORPUS = json.dumps({"id": "d7", "text": "The house."})


def upload(files, limits=None, **hints):
    files = [(name, data.encode() if isinstance(data, str) else data) for name, data in dict(files).items()]
    listing = {"files": [{"name": name, "size": len(data)} for name, data in files]} | hints
    return read_upload(b"".join([json.dumps(listing).encode(), b"\n", *dict(files).values()]), Limits.of(limits))


@pytest.mark.parametrize(
    "files",
    [
        {"log.jsonl.gz": gzip.compress(RECORD.encode())},
        {"log.txt": RECORD},
        {"log.json": RECORD[:-1] + r', "generator": {}, "prompt": "\ud800", "finish": "\ud800"}'},
        {"log": RECORD.encode("utf-16")},
        {"log.csv": "Exported today\nactual_output;retrieval_context\nA house [1].;The house."},
        {"log.jsonl": BARE, "corpus.jsonl": CORPUS},
        {"corpus.jsonl": CORPUS, "log.jsonl": BARE},
        {"log.jsonl": BARE, "notes/d7.md": "The house.", "notes/d8.md": "The car."},
    ],
)
@pytest.mark.parametrize("role", ["any", "answer", "sources"])
def test_a_log_is_read_wherever_it_is_dropped(files, role):
    (record,) = upload(files, role=role).records
    assert (record.answer[:9], [one.text for one in record.sources]) == ("A house [", ["The house."])


def test_documents_keep_their_names_and_what_is_not_read_is_named():
    files = {"a/10.txt": "Ten.", "a/2.txt": "Two.", "a/b/scan.pdf": pdf([b""]), "a/x.png": b"", "y.png": b"\x89PNG\xff"}
    opened = upload(files)
    assert [(one.id, one.file) for one in opened.sources] == [("2", "2.txt"), ("10", "10.txt"), ("b/scan.pdf",) * 2]
    assert [[name in one for one in opened.warnings].count(True) for name in ("y.png", "x.png", "scan.pdf")] == [1] * 3
    assert tempfile.gettempdir() not in opened.model_dump_json()


def test_where_a_file_is_dropped_tells_an_answer_from_a_source():
    assert upload({"a.md": "A house [1]."}, role="answer").answer == "A house [1]."
    assert upload({"a.md": "A house [1]."}).sources[0].text == "A house [1]."
    assert upload({"corpus.jsonl": CORPUS}, role="sources").sources[0].id == "d7"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.json": "{"}, {}, r"^a\.json: "),
        ({"a.jsonl": ""}, {}, r"^a\.jsonl: the file is empty"),
        ({"a.jsonl": BARE}, {}, "--sources"),
        ({"a.md": "", "b.md": ""}, {}, "^what was opened: it has no text"),
        ({"a.md": "A.", "b.md": "B."}, {"role": "answer"}, "an answer is one file"),
        ({"a.md": "A.", "b.md": "B."}, {"limits": {"sources": 1}}, "limit of 1 for sources"),
        ({"a.pdf": pdf([column(["A."])] * 2)}, {"limits": {"pages": 1}, "role": "answer"}, "limit of 1 for pages"),
        ({"a:b.md": "A.", "a_b.md": "B."}, {}, "two files have this name"),
        ({"a" * 300: ""}, {}, "name too long"),
        (dict.fromkeys("abc", RECORD), {}, "one log at a time"),
    ],
)
def test_a_refusal_names_its_cause(files, options, message):
    with pytest.raises(CitetraceError, match=message):
        upload(files, **options)


def test_a_long_log_is_cut_short_and_says_so():
    for limits, count in ((None, 1000), ({"characters": 1000}, 5)):
        opened = upload({"log.jsonl": f"{RECORD}\n" * 1001}, limits)
        assert count <= len(opened.records) <= count * 1.5
        assert f"only the first {len(opened.records):,} records" in opened.warnings[0]
        assert len(opened.records) < 1001


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("outside")).joinpath("own.md").write_text("PRIVATE")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(folder))
        yield folder


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["..", ".", "", "-", "a", "a\\..\\..", "\0", "ROOT"]), max_size=4), st.booleans())
def test_no_name_leads_out_of_the_uploads_folder(outside, parts, exists):
    name = "/".join([*parts, "own.md" if exists else "new.md"]).replace("ROOT", str(outside))
    assert [one.text for one in upload({name: "Mine."}).sources] == ["Mine."]
    assert [(one.name, one.read_text()) for one in outside.iterdir()] == [("own.md", "PRIVATE")]


def test_a_path_within_a_file_is_only_text(outside):
    path = str(outside / "own.md")
    record = {"answer": path, "sources": [path, {"file": path, "url": f"file://{path}"}]}
    assert "PRIVATE" not in upload({"log.json": json.dumps(record)}).model_dump_json()
