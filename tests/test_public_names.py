import importlib
import subprocess
import sys

import pytest


@pytest.mark.parametrize("package", ["neurules", "neurules.learners", "neurules.learners.cells"])
def test_every_public_name_can_be_imported(package):
    module, found = importlib.import_module(package), {}
    exec(f"from {package} import *", found)
    assert [found[name].__name__ for name in module.__all__] == module.__all__


def test_the_learners_import_without_the_cells_extra():
    code = "import sys; sys.modules.update(imagecodecs=None, skimage=None, PIL=None, tifffile=None)\n"
    code += "from neurules.learners import *; import inspect, neurules.learners as l; inspect.getmembers(l)\n"
    code += "print(NeuruleClassifier.__name__)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"NeuruleClassifier\n"
