"""An expert-system shell: `load` a rule file, then `infer`, `infer_batch` or `consult`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurules import learners as learners
    from neurules.engine.batch.result import BatchResult as BatchResult
    from neurules.engine.consulting.consultation import Consultation as Consultation
    from neurules.engine.consulting.consultation import Question as Question
    from neurules.engine.explaining.explanation import Explanation as Explanation
    from neurules.engine.result import Result as Result
    from neurules.engine.system import System as System
    from neurules.kb.errors import DataError as DataError
    from neurules.kb.errors import FactError as FactError
    from neurules.kb.errors import FileError as FileError
    from neurules.kb.errors import NeurulesError as NeurulesError
    from neurules.kb.errors import RuleFileError as RuleFileError
    from neurules.kb.errors import UnknownNameError as UnknownNameError
    from neurules.loading import load as load
    from neurules.loading import loads as loads

_HOMES = {
    "loading": ("load", "loads"),
    "engine.batch.result": ("BatchResult",),
    "engine.consulting.consultation": ("Consultation", "Question"),
    "engine.explaining.explanation": ("Explanation",),
    "engine.result": ("Result",),
    "engine.system": ("System",),
    "kb.errors": (
        "DataError",
        "FactError",
        "FileError",
        "NeurulesError",
        "RuleFileError",
        "UnknownNameError",
    ),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `neurules --help` need not wait for numpy."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name == "learners":
        return importlib.import_module("neurules.learners")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"neurules.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'neurules' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "learners"]
