"""From a rule file to a system, with the models that it names."""

from __future__ import annotations

from neurules.engine.system import System
from neurules.kb.errors import FileError
from neurules.kb.files import StrPath
from neurules.kb.garbage import collector_paused
from neurules.kb.loading import UNNAMED, checked, gather_in_context, parse_base, read_base, source_of
from neurules.learners.models.opening import open_model


@collector_paused()
def load(path: StrPath) -> System:
    """Reads and compiles a rule file. Raises a `NeurulesError` that lists every fault in it."""
    return System(read_base(path), open_model)


@collector_paused()
def loads(text: str, name: StrPath = UNNAMED) -> System:
    """Compiles rules from text. `name` shows in messages; includes and models are looked for beside it."""
    return System(parse_base(text, str(name)), open_model)


@collector_paused()
def loads_in_context(text: str, name: str) -> System:
    """For an editor, where the text may be a part of a file that includes it."""
    return System(checked(gather_in_context(source_of(text, name))), open_model)


def load_for_use(path: StrPath) -> System:
    """For the commands that give results, which need a base to have an output."""
    system = load(path)
    if not system.plan.goals:
        raise FileError(
            f"{path} has nothing to work out. Declare a goal, as in 'output advice: one of go, stay'."
        )
    return system
