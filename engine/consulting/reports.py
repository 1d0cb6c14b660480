"""A consultation as a report in Markdown or JSON, or as a `test` statement."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from neurules.engine.consulting.consultation import question_text
from neurules.engine.consulting.interview import Interview
from neurules.engine.consulting.view import MEANINGS, named_values, verdict
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.what_if import WhatIf
from neurules.engine.explaining.wording import for_json, value_text
from neurules.engine.values import NOTHING, text_of
from neurules.engine.verdicts import Status
from neurules.kb.conditions import TODAY, Is, IsUnknown
from neurules.kb.errors import FileError, printable
from neurules.kb.files import write_text
from neurules.kb.statements import CaseTest, Expectation, Kind
from neurules.kb.syntax.printer import print_statement

REPORT_VERSION = 1
# Markup anywhere, what opens a list at the start, and what would be turned into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~$@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")


def as_markdown(interview: Interview) -> str:
    system, result = interview.system, interview.result
    what_if = WhatIf(system, interview.answers, interview.today)
    unfinished = " It is not finished." * (interview.next_question() is not None)
    lines = [f"# {_escaped(interview.title)}", ""]
    lines += [f"A consultation of {_escaped(interview.name)} on {interview.today}.{unfinished}", ""]
    lines += ["## Result", ""]
    for name in system.outputs:
        lines.append(f"- **{_escaped(verdict(system, result, name))}** {MEANINGS[result.status(name)]}")
        lines += [f"  - {_escaped(advice)}" for advice in result.advice(name)]
    if settling := what_if.settling():
        lines += _bullets(settling)
    lines += ["", "## Answers", "", "| Input | Question | Answer |", "|---|---|---|"]
    for name in interview.answers:
        cells = name, question_text(system.inputs[name]), interview.said(name)
        lines.append(f"| {' | '.join(map(_escaped, cells))} |")
    lines += ["", "## How", ""]
    lines += [line for name in system.outputs for line in _bullets(result.how(name))]
    changes = what_if.changes()
    lines += ["", f"## {changes.text}", ""]
    lines += [line for change in changes.children for line in _bullets(change)]
    return "\n".join(lines) + "\n"


def as_json(interview: Interview) -> str:
    system, result = interview.system, interview.result
    what_if = WhatIf(system, interview.answers, interview.today)
    outputs = result.to_dict()
    for name, output in outputs.items():
        output["advice"] = result.advice(name)
        if chances := result.probabilities(name):
            output["probabilities"] = {value_text(value): chance for value, chance in chances.items()}
        output["how"] = result.how(name).to_dict()
    settling = what_if.settling()
    report = {
        "version": REPORT_VERSION,
        "title": interview.title,
        "base": interview.name,
        "today": interview.today.isoformat(),
        "finished": interview.next_question() is None,
        "answers": {name: for_json(said) for name, said in interview.answers.items()},
        "outputs": outputs,
        "missing": result.missing,
        "unlisted": result.unlisted,
        "ignored": list(result.ignored),
        "settling": settling.to_dict() if settling else None,
        "changes": [change.to_dict() for change in what_if.changes().children],
    }
    return json.dumps(report, indent=2) + "\n"


def as_test(interview: Interview) -> str:
    """A statement that passes on these rules, under a name that none of their tests has."""
    taken = {test.name for test in interview.system.base.all(CaseTest)}
    name = stem = f"consultation of {interview.today}"
    for number in range(2, len(taken) + 2):
        name = f"{stem}, case {number}" if name in taken else name
    return print_statement(CaseTest(name, tuple(_given(interview)), tuple(_expected(interview)))) + "\n"


WRITERS: dict[str, Callable[[Interview], str]] = {".md": as_markdown, ".json": as_json, ".rules": as_test}


def writer_for(path: Path) -> Callable[[Interview], str]:
    if path.suffix.lower() not in WRITERS:
        raise FileError(f"{path}: end the name with .md or .json for a report, or .rules for a test.")
    return WRITERS[path.suffix.lower()]


def export(interview: Interview, path: Path, *, replace: bool = False) -> None:
    """Writes the format of the path's suffix. Like the answers, the file is readable by its owner alone."""
    writer = writer_for(path)
    try:
        if path.exists() and not replace:
            raise FileError(f"{path} already exists. Choose another name.")
    except OSError as error:
        raise FileError(f"{path}: cannot be written: {error.strerror}.") from None
    write_text(path, writer(interview), private=True)


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())))


def _bullets(explanation: Explanation) -> list[str]:
    return [f"{'  ' * depth}- {_escaped(node.text)}" for depth, node in explanation.walk()]


def _given(interview: Interview) -> Iterator[Is | IsUnknown]:
    system = interview.system
    if system.plan.has_today:
        yield Is(TODAY, interview.today.isoformat())
    for name, said in interview.answers.items():
        if type(said) is dict:
            known = {value: holds for value, holds in said.items() if holds is not None}
            yield from (Is(name, value, not holds) for value, holds in known.items())
            if len(known) < len(system.schema.askable[name]):
                yield IsUnknown(name)
        elif said is None:
            yield IsUnknown(name)
        else:
            yield Is(name, _spelled(said))


def _expected(interview: Interview) -> Iterator[Expectation]:
    system, result = interview.system, interview.result
    for name in system.outputs:
        value, status = result[name], result.status(name)
        if getattr(system.base.declarations[name], "kind", None) is Kind.ANY_OF and value is not None:
            for member in named_values(system, name):
                if (of_member := result.status(name, member)) is not Status.UNKNOWN:
                    yield Expectation(Is(name, member, member not in value), of_member.value)
        elif status is Status.UNKNOWN:
            yield Expectation(IsUnknown(name))
        elif status is not Status.NONE:
            yield Expectation(Is(name, _spelled(value)), status.value)
        elif NOTHING in named_values(system, name):  # there, `is none` names the value
            yield from (Expectation(Is(name, other, True)) for other in named_values(system, name))
        else:
            yield Expectation(Is(name, NOTHING))


def _spelled(value: object) -> str:
    return repr(value) if type(value) is float else text_of(value)
