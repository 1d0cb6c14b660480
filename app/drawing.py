"""The dependency graph as text for a terminal, for Mermaid and for Graphviz."""

from __future__ import annotations

import re
from collections.abc import Iterator

from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.outline import caption, is_given
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.statements import Role


def tree_lines(root: Explanation) -> Iterator[str]:
    stack = [(root, "", "")]
    while stack:
        node, lead, indent = stack.pop()
        yield lead + node.text.replace("\n", " ")
        for place, child in enumerate(reversed(node.children)):
            stack.append(
                (child, indent + ("├── " if place else "└── "), indent + ("│   " if place else "    "))
            )


def _nodes(base: KnowledgeBase) -> Iterator[tuple[str, Subject, str]]:
    for number, subject in enumerate(base.graph.drawn):
        goal = getattr(base.declarations.get(subject.name), "role", None) is Role.OUTPUT and not subject.model
        yield f"n{number}", subject, "input" if is_given(base, subject) else "output" if goal else "derived"


def _arrows(base: KnowledgeBase) -> Iterator[tuple[str, str]]:
    """From what is read to what reads it."""
    ids = {subject: node for node, subject, _ in _nodes(base)}
    return ((ids[read], ids[reader]) for reader, read in base.graph.edges.edges if reader in ids)


def mermaid_lines(base: KnowledgeBase) -> Iterator[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[^\w ,./-]|_", lambda sign: f"#{ord(sign[0])};", text)

    shapes = {"input": '(["{}"])', "derived": '["{}"]', "output": '[["{}"]]'}
    yield "flowchart LR"
    for node, subject, role in _nodes(base):
        yield f"    {node}" + shapes[role].format(
            f"{escaped(str(subject))}<br/>{escaped(caption(base, subject))}"
        )
    yield from (f"    {read} --> {reader}" for read, reader in _arrows(base))


def dot_lines(base: KnowledgeBase) -> Iterator[str]:
    def escaped(text: str) -> str:
        return re.sub(r'["\\]', r"\\\g<0>", text).replace("&", "&amp;").replace("\n", r"\n")

    shapes = {"input": "shape=ellipse", "derived": "shape=box", "output": "shape=box, peripheries=2"}
    yield "digraph rules {"
    yield "    rankdir=LR;"
    for node, subject, role in _nodes(base):
        label = escaped(f"{subject}\n{caption(base, subject)}")
        yield f'    {node} [label="{label}", {shapes[role]}];'
    yield from (f"    {read} -> {reader};" for read, reader in _arrows(base))
    yield "}"
