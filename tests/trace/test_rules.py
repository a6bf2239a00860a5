"""The rules that turn measurements into layers and classes."""

from types import SimpleNamespace

import numpy as np
import pytest

from citetrace.trace.stages import landmarks
from citetrace.trace.stages.classes import Facts, classify
from citetrace.trace.stages.dss import strength


def layers(contextual, associative, noise=0.0):
    spread = np.array([-noise, noise])
    measured = strength(np.array(contextual)[:, None] + spread, np.array(associative)[:, None] + spread)
    return [
        SimpleNamespace(
            contextual=c, associative=a, contextual_tau=0.1, harm=h, harm_tau=t, dss=None if np.isnan(dss) else dss
        )
        for c, a, h, t, dss in zip(contextual, associative, measured.harm, measured.harm_tau, measured.dss, strict=True)
    ]


def test_dss_is_undefined_within_the_noise():
    assert [layer.dss for layer in layers([0.02, 3, -1, 1], [-0.02, -1, -1, 5])] == [None, 0.75, 0, 1]
    assert layers([-1], [-1], noise=2)[0].dss is None


def test_the_three_readings_of_a_hijack():
    curve = layers([0, 1, 1, 2, 2, 2, 2, 2, 2], [-0.2, -0.3, -2, 0, -1.5, -3, -9, -10, -10])
    assert landmarks.onset(curve).layer == 4  # not the faint pull at 0, nor the blip at 2
    assert landmarks.inversion(curve).layer == 5
    assert landmarks.plateau(curve).layer == 6


@pytest.mark.parametrize("curve", [([0, 1, 3], [0, 0, -1]), ([0, 0, 0], [0, 0, 0])], ids=["context leads", "flat"])
def test_a_layer_that_is_not_there_is_absent_with_a_reason(curve):
    for find in (landmarks.onset, landmarks.inversion, landmarks.plateau):
        found = find(layers(*curve))
        assert (found.layer, bool(found.absent)) == (None, True)


@pytest.mark.parametrize(
    ("prior", "contextual", "associative", "facts", "expected"),
    [
        (-5, 1, -2, {"lacks_knowledge": True}, "answer_bias"),
        (1, 2, -6, {"lacks_knowledge": True, "ignores_pair": True}, "missing_knowledge"),
        (1, 2, -6, {"ignores_pair": True}, "analogical_collapse"),
        (1, 2, -6, {"ignores_pair": True, "trigger_suffices": False}, "shortcut_hijack"),
        (1, 2, -6, {}, "shortcut_hijack"),
        (1, 2, -6, {"repaired_share": 0.4}, "unclassified"),
        (1, 0.05, -6, {}, "context_ignored"),
        (1, -2, -6, {}, "misleading_context"),
    ],
)
def test_the_first_matching_class_wins(prior, contextual, associative, facts, expected):
    usual = {"lacks_knowledge": None, "ignores_pair": None, "trigger_suffices": True, "repaired_share": 1}
    network = SimpleNamespace(prior=prior, layers=layers([contextual], [associative]))
    assert classify(network, Facts(**(usual | facts))) == expected
