"""`ChaoticClassifier`: the scikit-learn estimator."""

from __future__ import annotations

from typing import Any

from neurules.learners.chaotic.network import ChaoticNetwork
from neurules.learners.chaotic.prototypes import fit_prototypes
from neurules.learners.estimators import check_number
from neurules.learners.models.classifier import ModelClassifier
from neurules.learners.models.layout import Floats
from neurules.learners.models.posterior import PosteriorModel
from neurules.learners.models.training import Training

FADING_OVER_A_RUN = 0.99**300


class ChaoticClassifier(ModelClassifier):
    """A kernel vote among prototypes, which a noisy transiently chaotic network chooses from the cases.

    chaos: the network's first self-feedback, z. With 0 it is a plain Hopfield network.
    sweeps: how often each neuron is updated. Chaos fades to a twentieth over the run, however long.
    costs: as for `ADFClassifier`.

    After `fit`, `prototypes_` holds the indices of the kept cases, and `used_` those of the columns read.
    """

    def __init__(
        self, *, chaos: float = 0.08, sweeps: int = 300, costs: Any = None, random_state: Any = 0
    ) -> None:
        self.chaos = chaos
        self.sweeps = sweeps
        self.costs = costs
        self.random_state = random_state

    def _fit_model(self, training: Training, costs: Floats) -> PosteriorModel:
        check_number("chaos", self.chaos, 0, 1)
        check_number("sweeps", self.sweeps, 1, whole=True)
        network = ChaoticNetwork(self.sweeps, self.chaos, decay=FADING_OVER_A_RUN ** (1 / self.sweeps))
        model = fit_prototypes(training, network)
        self.prototypes_ = model.row_numbers.copy()
        return model
