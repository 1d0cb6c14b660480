"""An expert-system shell: `load` a rule file, then `infer`, `infer_batch` or `consult`.

The names are listed in `__init__.pyi`. They load on first use, so that `neurules --help` need not wait.
"""

import importlib

import lazy_loader

_load, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "learners"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    return _load(name)
