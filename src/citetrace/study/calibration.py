"""From a classifier's held-out scores to risks and a threshold."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from citetrace.check.classifiers import Classifier
from citetrace.check.detector import Calibration
from citetrace.study.dataset import Dataset
from citetrace.study.metrics import Flags, Values

FALSE_ALARMS = 0.1


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    calibration: Calibration
    threshold: float

    def risks(self, data: Dataset) -> Values:
        return self.calibration.probability(self.classifier.score(data.signals))


def calibrate(classifier: Classifier, held_out: Values, unsupported: Flags) -> Trained:
    spread = held_out.std() or 1.0
    platt = LogisticRegression().fit(held_out[:, None] / spread, unsupported)
    calibration = Calibration(slope=platt.coef_.item() / spread, intercept=platt.intercept_.item())
    threshold = np.quantile(calibration.probability(held_out[~unsupported]), 1 - FALSE_ALARMS)
    return Trained(classifier, calibration, round(float(threshold), 4))
