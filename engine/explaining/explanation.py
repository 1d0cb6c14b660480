"""The tree that `how`, `why` and `why_not` give."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from neurules.kb.errors import printable


@dataclass
class Explanation:
    """A sentence, and those that support it. `details` holds the same facts for programs.

    A tree is never deep: a long chain of reasoning goes on in a later branch of the root.
    """

    text: str
    children: list[Explanation] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    def add(self, text: str, **details: Any) -> Explanation:
        self.children.append(Explanation(text, [], details))
        return self.children[-1]

    def walk(self, depth: int = 0) -> Iterator[tuple[int, Explanation]]:
        """Every node with its depth, in reading order."""
        stack = [(depth, self)]
        while stack:
            depth, node = stack.pop()
            yield depth, node
            stack += [(depth + 1, child) for child in reversed(node.children)]

    def __str__(self) -> str:
        return "\n".join(
            "  " * depth + printable(node.text).replace("\n", " ") for depth, node in self.walk()
        )

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, **self.details, "children": [child.to_dict() for child in self.children]}

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, ensure_ascii=False)
