from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from neurules.commands.options import Base
from neurules.console import show


class Drawing(StrEnum):
    TREE = "tree"
    MERMAID = "mermaid"
    DOT = "dot"


def graph(
    base: Base,
    drawing: Annotated[
        Drawing, typer.Option("--format", help="A tree, or text for a drawing tool.")
    ] = Drawing.TREE,
) -> None:
    """Show what depends on what."""
    from neurules.drawing import dot_lines, mermaid_lines, tree_lines
    from neurules.engine.explaining.outline import outline
    from neurules.kb.loading import read_base

    knowledge = read_base(base)
    if drawing is Drawing.TREE:
        show("\n".join(tree_lines(outline(knowledge))))
    else:
        show("\n".join((mermaid_lines if drawing is Drawing.MERMAID else dot_lines)(knowledge)))
