"""The model that a `model` statement names."""

from __future__ import annotations

from pathlib import Path

from neurules.engine.models.protocol import Model
from neurules.kb.statements import ModelRule


def open_model(statement: ModelRule) -> Model:
    from neurules.learners.models import archive  # most bases have no model

    path = Path(statement.place.source.name).parent / statement.file
    return archive.open_model(path, statement.method, statement.checksum)
