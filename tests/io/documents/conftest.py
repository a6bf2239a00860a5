import pytest

from citetrace.io.documents import read_document, read_report
from citetrace.io.records import Limits, Source


@pytest.fixture
def warned():
    return []


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


@pytest.fixture
def source(saved, warned):
    def read(name, data, **limits):
        return Source(id="1", **read_document(saved(name, data), Limits(**limits), warned.append))

    return read


@pytest.fixture
def report(saved, warned):
    return lambda name, data: read_report(saved(name, data), Limits(), warned.append)
