"""The noisy transiently chaotic network: a minimiser of quadratic energies over binary neurons."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurules.kb.errors import DataError
from neurules.learners.models.layout import Floats

SATURATED = 20.0
"""Past this many steepnesses from zero, an output is within 3e-9 of 0 or 1, and is taken as that."""


@dataclass(frozen=True)
class ChaoticNetwork:
    """Equations 1 to 4. In the paper's letters the fields are z, n, 1 - beta, k, alpha, I0 and epsilon.

    Self-feedback of strength `chaos` keeps the neurons wandering. It fades by `decay` each sweep, as does
    the `noise`, and what is left is a Hopfield network that settles. The defaults suit weights near 1.
    """

    sweeps: int = 1000
    chaos: float = 0.08
    noise: float = 0.002
    decay: float = 0.997
    damping: float = 0.9
    gain: float = 0.015
    rest: float = 0.65
    steepness: float = 0.004

    def minimise(
        self, weights: ArrayLike, biases: ArrayLike, random_state: int | np.random.Generator | None = 0
    ) -> Floats:
        """Outputs from 0 to 1 at a low point of `energy`.

        `weights` is symmetric with a zero diagonal. A row and its bias may be scaled by a positive number.
        """
        weights, biases = _checked(weights, biases)
        random = np.random.default_rng(random_state)
        start = random.uniform(-1, 1, len(biases))
        potentials = start.tolist()
        outputs = (1 / (1 + np.exp(np.clip(-start / self.steepness, -SATURATED, SATURATED)))).tolist()
        effects = list(np.ascontiguousarray(self.gain * weights.T))
        field = self.gain * (weights @ outputs + biases)
        damping, rest, steepness, field_at = self.damping, self.rest, self.steepness, field.item
        for sweep in range(self.sweeps):
            fading = self.decay**sweep
            chaos = self.chaos * fading
            shocks = (self.noise * fading * random.uniform(-1, 1, len(biases))).tolist()
            # One neuron at a time: updated all at once, they swing together and never settle.
            for neuron, shock in enumerate(shocks):
                before = outputs[neuron]
                potential = damping * potentials[neuron] + field_at(neuron) - chaos * (before - rest) + shock
                potentials[neuron] = potential
                drive = potential / steepness
                output = (
                    0.0 if drive < -SATURATED else 1.0 if drive > SATURATED else 1 / (1 + math.exp(-drive))
                )
                if output != before:
                    outputs[neuron] = output
                    field += (output - before) * effects[neuron]
        return np.array(outputs)


def energy(weights: ArrayLike, biases: ArrayLike, state: ArrayLike) -> float:
    """-x'Wx / 2 - I'x."""
    on = np.asarray(state, dtype=np.float64)
    return float(-on @ np.asarray(weights) @ on / 2 - np.asarray(biases) @ on)


def _checked(weights: ArrayLike, biases: ArrayLike) -> tuple[Floats, Floats]:
    matrix, vector = np.asarray(weights, dtype=np.float64), np.asarray(biases, dtype=np.float64)
    if vector.ndim != 1 or matrix.shape != (len(vector), len(vector)):
        raise DataError(
            f"weights must be (n, n) and biases (n,), but they are {matrix.shape} and {vector.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(vector).all()):
        raise DataError("weights and biases must be finite.")
    return matrix, vector
