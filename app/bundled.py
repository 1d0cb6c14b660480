"""The examples that ship with the package."""

from __future__ import annotations

import re
from pathlib import Path

import neurules.examples
from neurules.kb.spelling import STRING, unquoted

FOLDER = Path(neurules.examples.__file__).parent
_TITLE = re.compile(rf"^\ufeff?[ \t]*title\s+({STRING})", re.MULTILINE)


def examples() -> dict[str, Path]:
    """Each example's rule file, by name. A file named after another, like `x-initial`, belongs to it."""
    files = {path.stem: path for path in sorted(FOLDER.glob("*.rules"))}
    return {name: path for name, path in files.items() if name.rpartition("-")[0] not in files}


def files_of(name: str) -> list[Path]:
    return sorted(path for path in FOLDER.iterdir() if re.match(rf"{re.escape(name)}[.-]", path.name))


def title_of(path: Path) -> str:
    """A rule file's title, without loading it."""
    with path.open(encoding="utf-8", errors="replace") as file:
        found = _TITLE.search(file.read(2**16))
    return unquoted(found[1]) if found else ""


def find_base(path: Path) -> Path:
    """A file that exists, or else the example of that name."""
    return path if path.is_file() else examples().get(str(path), path)
