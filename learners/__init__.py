"""Data in, rules out: scikit-learn estimators whose fitted state is a rule file.

The names are listed in `__init__.pyi`. They load on first use, so a saved model runs without scikit-learn.
"""

import lazy_loader

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "cells"]  # which needs an extra
__dir__ = __all__.copy
