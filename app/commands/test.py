from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import Annotated

import typer

from neurules.commands.options import Base
from neurules.console import say, show
from neurules.kb.errors import UnknownNameError, counted, did_you_mean
from neurules.kb.statements import CaseTest


def test(
    base: Base,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Run only the tests whose names contain one."),
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Explain each failure in full.")] = False,
) -> None:
    """Run the tests in a rule file, and list the rules that none of them fired."""
    from neurules.engine.checks.casetests import run_tests
    from neurules.engine.explaining.wording import rule_name
    from neurules.loading import load

    system = load(base)
    known = [test.name for test in system.base.all(CaseTest)]
    for name in names or ():
        if not any(name.casefold() in one.casefold() for one in known):
            raise UnknownNameError(
                f"{base} has no test whose name contains '{name}'.{did_you_mean(name, known)}"
            )
    report = run_tests(system, names or ())
    if not report.outcomes:
        say(f'{base} has no tests. Add one like: test "a name": given x is a expect y is b')
        return
    failed = [outcome for outcome in report.outcomes if outcome.failures]
    for outcome in failed:
        show(f'{outcome.test.place}: test "{outcome.test.name}" failed')
        for failure in outcome.failures:
            *brief, full = failure.children
            show(textwrap.indent(str(replace(failure, children=full.children if verbose else brief)), "  "))
    if failed and not verbose:
        say("Add --verbose for the whole reasoning.")
    if report.unfired and not names:
        listed = report.unfired if verbose or not failed else []
        show(
            "\n".join(
                [
                    f"No test fired {counted(len(report.unfired), 'rule')}{':' if listed else '.'}",
                    *(f"  {rule.place}: {rule_name(rule)}" for rule in listed),
                ]
            )
        )
    total = len(report.outcomes)
    show(f"{counted(total, 'test')}: {total - len(failed)} passed, {len(failed)} failed")
    if failed:
        raise typer.Exit(1)
