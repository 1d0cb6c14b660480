"""The dependency graph as a tree, from the outputs back to the inputs."""

from __future__ import annotations

from collections import deque

from neurules.engine.explaining.explanation import Explanation
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import counted
from neurules.kb.statements import Let, Role, Score

DEEPEST_BRANCH = 12


def is_given(base: KnowledgeBase, subject: Subject) -> bool:
    declared = base.declarations.get(subject.name)
    return declared is None or (declared.role is Role.INPUT and subject not in base.graph.rules)


def caption(base: KnowledgeBase, subject: Subject) -> str:
    """What a subject is, in a few words."""
    declared = base.declarations.get(subject.name)
    if subject.model:
        return "model"
    if declared is None:
        return "the date"
    if isinstance(declared, Let | Score):
        return type(declared).__name__.lower()
    if subject.name in base.lists:
        return declared.type.allowed().removeprefix("a ")
    if is_given(base, subject):
        return f"input, {declared.type.name if declared.choices else ' '.join(declared.type.words())}"
    return counted(len(base.graph.rules.get(subject, ())), "rule")


def outline(base: KnowledgeBase) -> Explanation:
    """Each subject is opened once, where it is nearest to an output. What no output needs comes last."""
    graph, root = base.graph, Explanation(base.title or "Outputs")
    outputs = (name for name, declared in base.declarations.items() if declared.role is Role.OUTPUT)
    goals = [subject for name in outputs for subject in graph.subjects(name)]
    needed = graph.behind(goals)
    unread = [
        subject for subject in graph.drawn if subject not in needed and not graph.edges.in_degree(subject)
    ]
    spare = Explanation("No output needs")
    agenda = deque([(root, goal, 1) for goal in goals] + [(spare, subject, 1) for subject in unread])
    opened: set[Subject] = set()
    while agenda:
        parent, subject, depth = agenda.popleft()
        declared, reads = base.declarations.get(subject.name), list(graph.edges[subject])
        place = {"file": declared.place.source.name, "line": declared.place.line} if declared else {}
        node = parent.add(f"{subject} ({caption(base, subject)})", variable=subject.name, **place)
        if reads and subject in opened:
            node.text += ", shown elsewhere"
        elif reads and depth > DEEPEST_BRANCH:
            node.text += ", continued below"
            agenda.append((root, subject, 1))
        else:
            opened.add(subject)
            agenda += [(node, read, depth + 1) for read in reads]
    root.children += [spare] * bool(unread)
    return root
