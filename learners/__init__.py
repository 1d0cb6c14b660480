"""Data in, rules out: scikit-learn estimators whose fitted state is a rule file.

The names load on first use, so that running a saved model never imports scikit-learn.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurules.learners import cells as cells
    from neurules.learners.adf.classifier import ADFClassifier
    from neurules.learners.annealing import AnnealingSelector
    from neurules.learners.chaotic.classifier import ChaoticClassifier
    from neurules.learners.clustering.active import ActiveClustering
    from neurules.learners.clustering.ensemble import EnsembleClustering
    from neurules.learners.neurule.classifier import NeuruleClassifier

__all__ = [
    "ADFClassifier",
    "ActiveClustering",
    "AnnealingSelector",
    "ChaoticClassifier",
    "EnsembleClustering",
    "NeuruleClassifier",
]

_MODULES = {
    "ADFClassifier": "adf.classifier",
    "ActiveClustering": "clustering.active",
    "AnnealingSelector": "annealing",
    "ChaoticClassifier": "chaotic.classifier",
    "EnsembleClustering": "clustering.ensemble",
    "NeuruleClassifier": "neurule.classifier",
}


def __getattr__(name: str) -> Any:
    if name == "cells":
        return importlib.import_module(f"{__name__}.cells")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
