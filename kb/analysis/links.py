"""What `must-link` and `cannot-link` statements say about cases, taken together."""

from __future__ import annotations

from collections.abc import Sequence

from neurules.kb.errors import Problem
from neurules.kb.statements import Link

Case = tuple[str, str]
"""The column that names a case (empty when its content does), and its name."""


def ends(link: Link) -> tuple[Case, Case]:
    return (link.column, link.first), (link.column, link.second)


def contradictions(links: Sequence[Link]) -> list[Problem]:
    """Each cannot-link whose cases are joined by must-links, with the shortest chain that joins them."""
    if all(link.must for link in links):
        return []
    import networkx as nx  # slow to import, and most bases have no links

    joined = nx.Graph()
    joined.add_nodes_from(case for link in links for case in ends(link))
    joined.add_edges_from((*ends(link), {"link": link}) for link in links if link.must)
    group = {case: number for number, cases in enumerate(nx.connected_components(joined)) for case in cases}
    problems = []
    for link in links:
        first, second = ends(link)
        if not link.must and group[first] == group[second]:
            path = nx.shortest_path(joined, first, second)
            chain = [joined.edges[step]["link"] for step in nx.utils.pairwise(path)]
            problems.append(Problem("contradiction", _describe(link, path, chain), link.place))
    return problems


def _describe(link: Link, path: Sequence[Case], chain: Sequence[Link]) -> str:
    if not chain:
        return f'"{link.first}" cannot be kept apart from itself.'
    steps = "".join(
        f' = "{name}"{_where(step, link)}' for (_, name), step in zip(path[1:], chain, strict=True)
    )
    return f'"{link.first}" and "{link.second}" cannot link, but must-links join them: "{link.first}"{steps}.'


def _where(step: Link, reported: Link) -> str:
    if not step.place.source.text:
        return ""
    return f" (line {step.place.line})" if step.place.source is reported.place.source else f" ({step.place})"
