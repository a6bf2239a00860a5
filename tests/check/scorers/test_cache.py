import numpy as np
import tiny

from citetrace.check.answers import Answer
from citetrace.check.scorers.loading import internal_scorer
from citetrace.check.scorers.settings import Replay, Reread
from citetrace.io.records import Record
from citetrace.model.loading import load


def test_the_cache_is_used_only_while_nothing_has_changed(tmp_path):
    def fresh_reads(stock=None, settings=None, text="The drug is cheap.", prompt=None):
        how = load(stock or tiny.model(), tokenizer=tiny.tokenizer()), settings or Reread()
        answer = Answer.of(Record(sources=[text], answer="It is cheap [1][2].", prompt=prompt))
        before = {path: path.stat().st_ino for path in tmp_path.iterdir()}
        (served,), (expected,) = (internal_scorer(*how, cache).read([answer]) for cache in (tmp_path, None))
        np.testing.assert_equal([vars(reading) for reading in served], [vars(reading) for reading in expected])
        return sum(path.stat().st_ino != before.get(path) for path in tmp_path.iterdir())

    assert [fresh_reads(), fresh_reads()] == [1, 0]
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:200])
    assert [
        fresh_reads(),
        fresh_reads(tiny.model(seed=1)),
        fresh_reads(settings=Replay()),
        fresh_reads(text="Dear."),
    ] == [1] * 4
    assert [fresh_reads(settings=Replay(), prompt=f"{word}: The drug is cheap.") for word in "ABA"] == [1, 1, 0]
    tuned = tiny.model()
    tuned.model.norm.weight.data[0] *= 2
    assert [fresh_reads(tuned), fresh_reads(tiny.model(rms_norm_eps=0.1)), fresh_reads(tiny.model())] == [1, 1, 0]
