import numpy as np
import pytest

from citetrace.check.passages import choose_passage
from citetrace.check.retrieval import Indexed
from citetrace.check.scorers.evidence import closest_sentence
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.signals.overlap import OVERLAP_SUMMARIES, overlap_summaries
from citetrace.check.scorers.signals.source import GAIN_SUMMARIES, gain_summaries
from citetrace.io.records import Source


def test_gain_summaries_of_a_worked_example():
    with_source, without_source = np.array([-1.0, -2, -3, -1, -1]), np.array([-5.0, -2, -1, -2, -3])
    summaries = dict(zip(GAIN_SUMMARIES, gain_summaries(with_source, without_source), strict=True))
    expected = {"mean": 1, "best_three": 7 / 3, "best_phrase": 0.75, "median": 1, "spread": 2, "share_helped": 0.5}
    expected |= {"share_hurt": 0.2, "total_positive": np.log(8), "with_source": -1.6, "length": np.log(5)}
    assert {name: summaries[name] for name in expected} == pytest.approx(expected)


def test_one_certain_token_gives_finite_summaries():
    assert np.isfinite(gain_summaries(np.zeros(1), np.zeros(1))).all()


def test_overlap_matches_inflections_and_keeps_numbers_whole():
    values = overlap_summaries(
        "The doses reached 1,000 mg", ["A dose is 10 mg.", "It is reaching 1000."], "", "Which dose?"
    )
    summaries = dict(zip(OVERLAP_SUMMARIES, values, strict=True))
    assert (summaries["words"], summaries["best_sentence"], summaries["pairs"]) == (1, 0.5, 0)
    assert overlap_summaries("100 mg", ["10 mg"], "", "")[0] == 0.5
    assert (summaries["claim_in_question"], summaries["new_count"]) == pytest.approx((0.25, np.log(4)))


def test_evidence_prefers_rare_words_then_attention():
    sentences = ["The tower is tall.", "The tower is old.", "It opened in 1874."]
    passage = choose_passage("", [Indexed(Source(id=1, text=" ".join(sentences)))], None)

    def closest(claim, attention):
        return closest_sentence(claim, passage, Reading({"sentence_attention": np.array(attention)})).of(passage.text)

    assert closest("The tower dates from 1874", [1, 1, 1]) == sentences[2]
    assert closest("A lofty structure", [0.1, 0.3, 0.1]) == sentences[1]
