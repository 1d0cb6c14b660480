"""Checks that each folder imports only the floors below it, and the libraries that it is built on."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

# From the ground up. `app` is the package `neurules` itself, and may import anything.
FLOORS = {
    "kb": {"lark", "networkx", "platformdirs"},
    "engine": {"gmpy2", "numpy"},
    "learners": {
        "networkx",
        "numpy",
        "scipy",
        "lazy_loader",
        "sklearn",
        "threadpoolctl",
        "skimage",
        "PIL",
        "tifffile",
        "imagecodecs",
    },
    "tui": {"textual", "rich"},
}


def imports(file: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                (node.lineno, f"{'.' * node.level}{node.module}.{alias.name}") for alias in node.names
            )


def breaches(project: Path) -> Iterator[str]:
    below: set[str] = set()
    for floor, libraries in FLOORS.items():
        below.add(floor)
        for file in sorted((project / floor).rglob("*.py")):
            for line, name in imports(file):
                top, second, *_ = f"{name}.".split(".")
                if not (second in below if top == "neurules" else top in libraries | sys.stdlib_module_names):
                    yield f"{file.relative_to(project)}:{line}: {floor} may not import {name}"


if __name__ == "__main__":
    found = list(breaches(Path(__file__).resolve().parent.parent))
    print("\n".join(found) or "Imports keep to their floors.")
    sys.exit(bool(found))
