"""A consultation as a report in Markdown or JSON, or as a `test` statement."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path

from neurules.engine.consulting.as_test import as_test
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.view import MEANINGS
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.what_if import WhatIf
from neurules.engine.explaining.wording import value_text
from neurules.kb.errors import FileError, printable
from neurules.kb.files import write_text

REPORT_VERSION = 1
# Markup anywhere, what opens a list at the start, and what would be turned into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~$@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


def as_markdown(talk: Consultation, base: str) -> str:
    system, result, view = talk.system, talk.result, talk.view()
    what_if = WhatIf(system, result)
    unfinished = " It is not finished." * (view.question is not None)
    lines = [f"# {_escaped(system.title or base)}", ""]
    lines += [f"A consultation of {_escaped(base)} on {talk.today}.{unfinished}", ""]
    lines += ["## Result", ""]
    for outcome in map(view.outcome, result.names):
        lines.append(f"- **{_escaped(str(outcome))}**")
        lines += [f"  - {_escaped(advice)}" for advice in outcome.advice]
        lines += _bullets(result.reasons(outcome.name))[1:]
    if settling := what_if.settling():
        lines += _bullets(settling)
    statuses = dict.fromkeys(map(result.status, result.names))
    lines += ["", " ".join(f"**{status}**: {MEANINGS[status]}" for status in statuses)]
    changes = what_if.changes()
    lines += ["", f"## {changes.text}", ""]
    lines += [line for change in changes.children for line in _bullets(change)]
    lines += ["", "## Answers", "", "| Input | Question | Answer |", "|---|---|---|"]
    for name, label, words in view.answers:
        lines.append(f"| {' | '.join(map(_escaped, (label, view.asked(name), words)))} |")
    lines += ["", "## The whole reasoning", ""]
    lines += [line for name in result.names for line in _bullets(result.how(name))]
    lines += ["", f"The checksum of the rules is {system.checksum}."]
    return "\n".join(lines) + "\n"


def as_json(talk: Consultation, base: str) -> str:
    system, result = talk.system, talk.result
    what_if, view, outputs = WhatIf(system, result), talk.view(), {}
    for name in result.names:
        outcome = view.outcome(name)
        output = outputs[name] = {
            "value": system.type_of(name).to_json(result[name]),
            "status": outcome.status.value,
        }
        output |= {"label": outcome.label, "words": outcome.words, "advice": outcome.advice}
        if chances := result.probabilities(name):
            output["probabilities"] = {value_text(value): chance for value, chance in chances.items()}
        output |= {"summary": result.summary(name), "how": result.how(name).to_dict()}
    settling = what_if.settling()
    report = {
        "version": REPORT_VERSION,
        "title": system.title or base,
        "base": base,
        "checksum": system.checksum,
        "today": talk.today.isoformat(),
        "finished": talk.next_question() is None,
        "answers": {name: system.type_of(name).to_json(said) for name, said in talk.answers.items()},
        "outputs": outputs,
        "missing": result.missing,
        "unlisted": result.unlisted,
        "ignored": list(result.ignored),
        "settling": settling.to_dict() if settling else None,
        "changes": [change.to_dict() for change in what_if.changes().children],
    }
    return json.dumps(report, indent=2) + "\n"


WRITERS: dict[str, Callable[[Consultation, str], str]] = {
    ".md": as_markdown,
    ".json": as_json,
    ".rules": lambda talk, base: as_test(talk, noted=True),
}


def writer_for(path: Path) -> Callable[[Consultation, str], str]:
    if path.suffix.lower() not in WRITERS:
        raise FileError(f"{path}: end the name with .md or .json for a report, or .rules for a test.")
    return WRITERS[path.suffix.lower()]


def export(talk: Consultation, base: str, path: Path, *, replace: bool = False) -> None:
    """Writes the format of the path's suffix. Like the answers, the file is readable by its owner alone."""
    writer = writer_for(path)
    try:
        if path.exists() and not replace:
            raise FileError(f"{path} already exists. Choose another name.")
    except OSError as error:
        raise FileError(f"{path}: cannot be written: {error.strerror}.") from None
    write_text(path, writer(talk, base), private=True)


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())))


def _bullets(explanation: Explanation) -> list[str]:
    return [f"{'  ' * depth}- {_escaped(node.text)}" for depth, node in explanation.walk()]
