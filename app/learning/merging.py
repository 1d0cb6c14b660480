"""`neurules merge`: from a rule file to the same file with fewer rules."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from pathlib import Path

from neurules.console import say
from neurules.kb.errors import CONTROL, listing
from neurules.kb.files import is_special, refuse_to_replace, write_text
from neurules.kb.loading import base_of, parse_base, read_source
from neurules.kb.spelling import STRING
from neurules.kb.statements import Rule
from neurules.kb.syntax.printer import print_conclusion
from neurules.kb.syntax.splicing import spliced, with_line_ends_of
from neurules.learners.models.opening import open_model
from neurules.learners.neurule.merging import Merging, merge_rules


def merge_file(path: Path, output: Path | None, force: bool) -> None:
    source = read_source(path)
    base = base_of(source)
    if output:
        refuse_to_replace(output, force, [path, *base.files])
    merging = merge_rules(base, lambda statement: statement.place.source is source, open_model)
    text = spliced(source, list(merging.replacements()), output)
    merged = parse_base(text, str(output or path))
    if output is None or is_special(output):
        text = _without_controls(text)
    if output:
        write_text(output, with_line_ends_of(path, text))
    else:
        sys.stdout.write(text)
    _report(merging, len(base.rules), len(merged.rules))


def _without_controls(text: str) -> str:
    """The same rules, fit for a terminal. Outside quotes and comments, such a character is white space."""

    def shown(match: re.Match[str]) -> str:
        if re.fullmatch(CONTROL, match[0]):
            return " "
        return re.sub(CONTROL, lambda control: f"\\u{ord(control[0]):04x}", match[0])

    return re.sub(f"{STRING}|#.*|{CONTROL}", shown, text)


def _report(merging: Merging, before: int, after: int) -> None:
    for merger in merging.mergers:
        conclusions = ", ".join(map(print_conclusion, merger.neurule.conclusions))
        say(f"Merged {listing(map(_label, merger.rules))} into one neurule for {conclusions}.")
    by_reason = defaultdict(list)
    for rule, reason in merging.left:
        by_reason[reason].append(_label(rule))
    for reason, labels in by_reason.items():
        say(f"Left alone {listing(labels)}: {'for each, ' * (len(labels) > 1)}{reason}.")
    if merging.mergers:
        if strict := [variable.name for variable in merging.made_strict]:
            say(f"Declared {listing(strict)} 'strict', so that the neurules make no estimates.")
        say(f"{before:,} rules became {after:,}, verified to give the same result on every case.")
    elif merging.left:
        say("Nothing was merged.")
    else:
        say("Nothing was merged: no two ordinary rules of this file share a conclusion.")


def _label(rule: Rule) -> str:
    return rule.name or f"line {rule.place.line}"
