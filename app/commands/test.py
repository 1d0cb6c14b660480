from __future__ import annotations

import textwrap

import typer

from neurules.commands.options import Base
from neurules.console import say, show
from neurules.kb.errors import counted


def test(base: Base) -> None:
    """Run the tests in a rule file, and list the rules that none of them fired."""
    from neurules.engine.checks.casetests import run_tests
    from neurules.engine.explaining.wording import rule_name
    from neurules.loading import load

    report = run_tests(load(base))
    if not report.outcomes:
        say(f'{base} has no tests. Add one like: test "a name": given x is a expect y is b')
        return
    failed = [outcome for outcome in report.outcomes if outcome.failures]
    for outcome in failed:
        show(f'{outcome.test.place}: test "{outcome.test.name}" failed')
        show(textwrap.indent("\n".join(map(str, outcome.failures)), "  "))
    if report.unfired:
        show(f"No test fired {counted(len(report.unfired), 'rule')}:")
        show("\n".join(f"  {rule.place}: {rule_name(rule)}" for rule in report.unfired))
    total = len(report.outcomes)
    show(f"{counted(total, 'test')}: {total - len(failed)} passed, {len(failed)} failed")
    if failed:
        raise typer.Exit(1)
