from collections import Counter
from itertools import islice

import numpy as np
import pytest
from reviewer import result_of

from citetrace.check.review.decisions import Decision, weigh
from citetrace.check.review.sampling import Candidate, candidates, queue
from citetrace.io.records import Span


def claims(count, flagged):
    return [Candidate(number - (count - flagged), number >= count - flagged, number, 0) for number in range(count)]


def decided(drawn, verdict="supported"):
    return Decision(
        key=str(drawn.candidate.result), claim=Span(start=0, end=0), verdict=verdict, citations={}, draw=drawn.draw
    )


@pytest.mark.parametrize("flagged", [0, 1, 2, 6])
def test_every_claim_is_drawn_once(flagged):
    for count in range(max(1, flagged), 40):
        drawn = list(queue(claims(count, flagged), "pool"))
        assert sorted(one.candidate.result for one in drawn) == list(range(count))
        assert [one.draw.position for one in drawn] == list(range(count))


def test_the_strata_are_flags_the_nearest_passes_and_the_rest():
    strata = {one.candidate.result: one.draw.stratum for one in queue(claims(10, 2), "pool")}
    assert [strata[number] for number in range(10)] == ["passed"] * 6 + ["doubtful"] * 2 + ["flagged"] * 2


@pytest.mark.parametrize("stop", [3, 11])
def test_claims_are_drawn_as_often_as_recorded_and_rates_are_unbiased_after_an_early_stop(stop):
    pool, times, weighted, plain = claims(40, 8), Counter(), [], []
    for seed in range(600):
        drawn = list(islice(queue(pool, str(seed)), stop))
        times.update(one.candidate.result for one in drawn)
        faulty = [one.candidate.result >= 34 or one.candidate.result % 10 == 0 for one in drawn]
        weighted.append(np.average(faulty, weights=[one.weight for one in weigh(list(map(decided, drawn)))]))
        plain.append(np.mean(faulty))
    recorded = {one.draw.stratum: one.draw.probability for one in drawn}
    for one in queue(pool, "pool"):
        assert times[one.candidate.result] / 600 == pytest.approx(recorded[one.draw.stratum], abs=0.07)
    assert np.mean(weighted) == pytest.approx(10 / 40, abs=0.025)
    assert np.mean(plain) > 0.3


def test_decisions_count_only_once_every_stratum_has_one():
    flag, clear, doubt, second_flag = islice(queue(claims(40, 8), "pool"), 4)
    assert weigh([decided(flag), decided(clear, "skipped"), decided(doubt)]) == []
    weights = [one.weight for one in weigh(list(map(decided, (flag, clear, doubt, second_flag))))]
    assert weights == pytest.approx([0.4, 2.4, 0.8, 0.4])


def test_a_flagged_citation_flags_its_claim_and_what_was_not_checked_is_not_drawn():
    result = result_of({"sources": ["One.", "Two."], "answer": "The sky is blue [1][2]. The sea is wet [2]."})
    first, *others = result.citations
    changed = {
        "citations": [first.model_copy(update={"risk": 0.9, "verdict": "suspect"}), *others],
        "claims": [result.claims[0], result.claims[1].model_copy(update={"verdict": "unchecked", "risk": None})],
    }
    assert list(candidates(result.model_copy(update=changed), 7)) == [(pytest.approx(np.log(9)), True, 7, 0)]
    bare = [claim.model_copy(update={"verdict": None, "risk": None}) for claim in result.claims]  # --citations-only
    assert [one.flagged for one in candidates(result.model_copy(update={"claims": bare}), 0)] == [False, False]
