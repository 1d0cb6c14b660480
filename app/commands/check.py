from __future__ import annotations

import json
from enum import StrEnum
from typing import Annotated

import typer

from neurules.commands.options import Base
from neurules.console import say, show
from neurules.kb.errors import Problem, RuleFileError, counted


class Layout(StrEnum):
    TEXT = "text"
    JSON = "json"


def check(
    base: Base,
    layout: Annotated[Layout, typer.Option("--format", help="JSON is a list of findings.")] = Layout.TEXT,
) -> None:
    """Find syntax errors, cycles, dead rules, overlaps and gaps. Exits with 1 if there are any."""
    from neurules.engine.checks.findings import Findings, describe, find_faults
    from neurules.loading import load

    try:
        system = load(base)
    except RuleFileError as error:
        if layout is Layout.TEXT:
            raise
        findings, severity = Findings(error.problems), "error"
    else:
        findings, severity = find_faults(system), "warning"
    if layout is Layout.JSON:
        print(json.dumps([_record(finding, severity) for finding in findings], indent=2, default=str))
    elif findings:
        show("\n".join(map(describe, findings)))
    if findings.undecided:
        say(
            f"{counted(findings.undecided, 'rule')} overlap too many others to be judged in the time allowed."
        )
    say(f"{base}: {counted(len(findings), 'finding') if findings else 'no findings'}.")
    if findings:
        raise typer.Exit(1)


def _record(finding: Problem, severity: str) -> dict[str, object]:
    place = finding.place
    where = {"file": place.source.name, "line": place.line, "column": place.column}
    return {
        "kind": finding.kind,
        "severity": severity,
        **where,
        "message": finding.message,
        "case": finding.case,
    }
