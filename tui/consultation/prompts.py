"""The consultation as line prompts, for scripts and screen readers. It must not import textual."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path

from neurules.engine.consulting.asking import Question
from neurules.engine.consulting.view import Standing, View
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.what_if import WhatIf
from neurules.engine.explaining.wording import capitalised, stretch
from neurules.engine.result import Result
from neurules.kb.errors import FactError, NeurulesError, did_you_mean, listing, printable
from neurules.kb.spelling import home_of, numbered
from neurules.kb.statements import Role
from neurules.kb.types import TEXT
from neurules.kb.words import Spellings, folded
from neurules.tui.consultation.entries import are_numbered, is_choice, matching, read_entry
from neurules.tui.consultation.host import Host

MOST_CHOICES_SHOWN = 30
MOST_NAMED = 200  # members whose variables are found by their labels too
MOST_REASONS = 14  # lines, shared among the outputs
HELP = """\
Answer with a value or its number, or with ? if you don't know. Or type:
  why              why this question is asked
  back             take back the last answer
  answers          the answers so far
  NAME = VALUE     answer any input, or change its answer
  change NAME      ask for an input again
  withdraw NAME    forget an answer
  add [LIST]       add a member to a list
  remove MEMBER    remove one, by its name or as in person 2
  list [TEXT]      every choice, or those that contain a text
  candidates       the values still in the running
  result           the result so far
  summary [NAME]   what decided a value
  how [NAME]       the whole reasoning
  why not VALUE    why another value did not
  what if          what would change the result
  wrong [NAME is] VALUE   give the right answer, which is kept as a test
  export FILE      write a report (.md, .json) or a test (.rules)
  quit             stop here
Where a choice is spelled like a command, or a text is asked for, put / before the command."""
_NAMED_ANSWER = re.compile(r"\s*(?:=|:|\bis\b)\s*")


def tell(text: str = "", end: str = "\n") -> None:
    """The dialogue goes to stderr, so that stdout holds results alone."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def give(text: object) -> None:
    print(printable(str(text)), flush=True)


def result_in_lines(view: View) -> str:
    """Each output with its status and advice, and what would settle those that are open."""
    lines = []
    for outcome in map(view.outcome, view.result.names):
        lines += [str(outcome), *(f"  {advice}" for advice in outcome.advice)]
    if settling := WhatIf(view.system, view.result).settling():
        lines.append(str(settling))
    return "\n".join(lines)


def reasons_in_lines(view: View) -> list[str]:
    """The summaries. With many outputs, each keeps its nearest reasons, and no line is said twice."""
    names, lines, told = view.result.names, [], set[str]()
    for name in names[: 2 * MOST_REASONS]:
        root = view.result.reasons(name)
        root.children = [line for line in root.children if line.text not in told or len(names) > 3]
        nodes = list(root.walk())[1:]
        nearest = {
            id(node) for _, node in sorted(nodes, key=itemgetter(0))[: max(MOST_REASONS // len(names), 2)]
        }
        kept = [Explanation("  " * (depth - 1) + node.text) for depth, node in nodes if id(node) in nearest]
        told.update(line.text for line in root.children)
        told_of = str(Explanation(f"{view.result.label(name)}:", kept)).splitlines()
        lines += told_of * bool(kept) if len(names) > 1 else [line[2:] for line in told_of[1:]]
    return lines


class Prompts:
    def __init__(self, host: Host) -> None:
        self._host, self._system = host, host.system
        self._talk = talk = host.talk
        self._typing = sys.stdin is not None and sys.stdin.isatty()
        self._section = ""
        self._reopened: Question | None = None
        self._moved = True  # on to another question, or to the result
        self._stopped = False
        self._concluded: Result | None = None
        self._bare: dict[str, Callable[[], None]] = {
            "help": lambda: tell(HELP),
            "why": self._why,
            "back": self._back,
            "undo": self._back,
            "unknown": lambda: self._answer(self._asking(), None),
            "answers": self._answers,
            "candidates": self._candidates,
            "result": lambda: give(result_in_lines(talk.view())),
            "what if": lambda: give(WhatIf(self._system, talk.result).changes()),
            "quit": self._stop,
            "exit": self._stop,
            "q": self._stop,
        }
        self._with_argument: dict[str, Callable[[str], None]] = {
            "why not": self._why_not,
            "how": partial(self._explain, Result.how),
            "summary": partial(self._explain, Result.summary),
            "change": self._change,
            "withdraw": self._withdraw,
            "list": self._list,
            "export": self._export,
            "wrong": self._wrong,
            "that is wrong": self._wrong,
        }
        if self._system.base.lists:
            self._with_argument |= {"add": self._add, "remove": self._remove}

    def run(self) -> None:
        """Ends on `quit` or at the end of input, with the result so far."""
        tell(self._host.title)
        tell("Type ? if you don't know, why to hear the reason, back to undo, or help for more.")
        if whereabouts := self._host.whereabouts():
            tell(whereabouts)
        while not self._stopped:
            question = self._question()
            if self._moved:
                self._ask(question) if question else self._conclude()
            self._moved = False
            line = self._read(prompt=self._typing or question is not None)
            if line is None or (question is None and not line):
                break
            try:
                self._obey(line, question)
            except NeurulesError as error:
                tell(str(error))
        if self._talk.next_question():
            tell("\nStopped before the end. The result so far:")
            give(result_in_lines(self._talk.view()))

    def _question(self) -> Question | None:
        return self._reopened or self._talk.next_question()

    def _asking(self) -> Question:
        if question := self._question():
            return question
        raise FactError("No question is open. Type help for what can be done now.")

    def _read(self, prompt: bool) -> str | None:
        if prompt:
            tell("> ", end="")
        line = sys.stdin.readline() if sys.stdin else ""
        text = line.removeprefix("\ufeff").strip()
        if prompt and not (self._typing and line):
            tell(text)
        return text if line else None

    def _ask(self, question: Question) -> None:
        variable = question.declaration
        view = self._talk.view()
        if question.section not in ("", self._section) and not self._reopened:
            tell(f"\n== {view.section} ==")
        self._section = self._section if self._reopened else question.section
        where = ["" if self._reopened else view.how_far, capitalised(question.member)]
        tell(f"\n{' · '.join(filter(None, where))}", end="\n" * any(where))
        tell(question.text + f" [{variable.name}]" * (variable.name not in question.text))
        for line in filter(None, [question.help, question.prompt and f"{question.prompt}."]):
            tell(f"  {line}")
        self._choices(question, list(range(len(question.choices)))[:MOST_CHOICES_SHOWN])
        if (rest := len(question.choices) - MOST_CHOICES_SHOWN) > 0:
            tell(f"  and {rest:,} more: type list to see them all, or list TEXT to search.")
        if variable.type.several:
            tell(
                "  Give all that apply, with commas between, or none. Put ? after one that you are unsure of."
            )

    def _choices(self, question: Question, places: list[int]) -> None:
        has_numbers = are_numbered([*question.choices, *question.labels])
        for place in places:
            tell(f"  {f'{place + 1}.' if has_numbers else '-'} {question.labels[place]}")

    def _conclude(self) -> None:
        if not self._typing and self._talk.result == self._concluded:
            return  # a script's spare answers changed nothing
        self._concluded = self._talk.result
        tell()
        give(result_in_lines(self._talk.view()))
        if lines := reasons_in_lines(self._talk.view()):
            give("\n".join(["\nWhy:", *(f"  {line}" for line in lines)]))
        if self._typing:
            tell("\nPress Enter to finish, or type how, why not VALUE, what if, wrong VALUE, back or help.")

    def _obey(self, line: str, question: Question | None) -> None:
        is_answer = question is not None and is_choice(question, line)
        wants_text = question is not None and question.declaration.type == TEXT
        if not is_answer and (self._command(line, wants_text) or self._named_answer(line, wants_text)):
            return
        if question:
            self._answer(question, read_entry(question, line, self._talk.today))
        elif self._typing:
            tell("There are no more questions. Type help for what can be done now, or Enter to finish.")
        else:
            self._stop()  # a script may hold more answers than were needed

    def _command(self, line: str, wants_text: bool) -> bool:
        """Where a text is asked for, one with more words is that text, unless it starts with a slash."""
        may_go_on, line = line.startswith("/") or not wants_text, line.lstrip("/")
        if command := self._bare.get(folded(line).rstrip("?")):
            command()
            return True
        for word, with_argument in self._with_argument.items():
            match = re.fullmatch(rf"{word.replace(' ', '[ -]?')}(?:\s+(?!=)(.*))?", line, re.IGNORECASE)
            if match and (may_go_on or not match[1]):
                with_argument(match[1] or "")
                return True
        return False

    def _named_answer(self, line: str, wants_text: bool) -> bool:
        if wants_text and not line.startswith("/"):
            return False
        line = line.lstrip("/") if wants_text else line
        for sign in _NAMED_ANSWER.finditer(line[:500]):
            if name := self._find(line[: sign.start()].strip('"'), inputs=True):
                question = self._talk.reopen(name, whole=True)
                self._answer(question, read_entry(question, line[sign.end() :], self._talk.today))
                return True
        if "=" in line and not wants_text and not line.startswith(("<", ">", "=")):
            self._input(line.partition("=")[0].strip())
        return False

    def _names(self, inputs: bool) -> dict[str, str]:
        """Each name as it can be typed: as it is declared, or by its label."""
        result, names = self._talk.result, dict[str, str]()
        for name, declared in self._system.plan.declarations.items():
            if not inputs or (declared.role is Role.INPUT and name in self._system.base.declarations):
                numbers = (
                    range(1, min(result.size(home) or 0, MOST_NAMED) + 1) if (home := home_of(name)) else [0]
                )
                names |= {numbered(name, number): numbered(name, number) for number in numbers}
        return {result.label(name): name for name in names} | names

    def _find(self, text: str, *, inputs: bool) -> str | None:
        names = self._names(inputs)
        is_address = self._system.schema.scope(text)[2]
        return names.get(Spellings(names).find(text) or "", text if is_address else None)

    def _input(self, text: str) -> str:
        if name := self._find(text, inputs=True):
            return name
        if not text:
            raise FactError("Name an input too. Type answers to see them.")
        raise FactError(f"'{text}' is not an input.{self._system.schema.hint(text)}")

    def _add(self, text: str) -> None:
        lists = self._system.base.lists
        names = {head.label or home: home for home, head in lists.items()} | {home: home for home in lists}
        if not (
            home := names.get(Spellings(names).find(text) or "")
            if text or len(lists) > 1
            else next(iter(lists))
        ):
            raise FactError(f"Name a list too: {listing(lists)}.")
        self._talk.add_member(home)
        self._changed()

    def _remove(self, text: str) -> None:
        result, meant = self._talk.result, folded(text.replace(".", " "))
        members = [(home, n + 1) for home in self._system.base.lists for n in range(result.size(home) or 0)]
        fitting = [
            (home, n)
            for home, n in members
            if meant
            in map(
                folded,
                (f"{home} {n}", f"{self._system.declared(home).label} {n}", result.labels.member(home, n)),
            )
        ]
        if len(fitting) != 1:
            example = f"{members[0][0]} 1" if members else "person 1"
            raise FactError(
                f"{len(fitting) or 'No'} members are called '{text}'. Name one, as in: remove {example}"
            )
        self._talk.remove_member(*fitting[0])
        self._changed()

    def _answer(self, question: Question, value: object) -> None:
        self._talk.reply(question, value)
        if remark := self._talk.view().remark_on(question.variable):
            tell(remark)
        self._changed()

    def _changed(self) -> None:
        self._reopened, self._moved = None, True
        if notice := self._host.changed():
            tell(notice)

    def _why(self) -> None:
        tell(str(self._asking().why()))

    def _back(self) -> None:
        if not self._reopened and self._talk.undo() is None:
            raise FactError("There is nothing to take back.")
        self._changed()

    def _change(self, text: str) -> None:
        self._reopened, self._moved = self._talk.reopen(self._input(text)), True

    def _withdraw(self, text: str) -> None:
        self._talk.withdraw(self._input(text))
        self._changed()

    def _list(self, text: str) -> None:
        question = self._asking()
        places = matching(question, text)
        self._choices(question, places)
        if not places:
            tell("No choice fits that.")

    def _answers(self) -> None:
        lines = [f"{label}: {words}" for _, label, words in self._talk.view().answers]
        tell("\n".join(lines) or "There are no answers yet.")

    def _candidates(self) -> None:
        view = self._talk.view()
        for name in view.result.names:
            tell(str(view.outcome(name)))
            for _, value, standing, activation, chance in view.candidates(name):
                detail = "" if chance is None else f", probability {chance:.0%}"
                if activation and standing is not Standing.OUT:
                    sums = stretch(activation.low, activation.high, "+")
                    detail += f", the sum of {activation.rule} is {sums} and it fires above 0"
                tell(f"  {value}: {standing}{detail}")

    def _explain(self, explain: Callable[[Result, str], object], text: str) -> None:
        result = self._talk.result
        for name in [self._find(text, inputs=False) or text] if text else result.names:
            give(explain(result, name))

    def _why_not(self, text: str) -> None:
        """Takes `VALUE` or `NAME is VALUE`. With neither, it explains every other value of each output."""
        view, result, outputs = self._talk.view(), self._talk.result, set(self._talk.result.names)
        pairs, values = [], list[str]()
        for typed, name in self._names(inputs=False).items() if text else ((n, n) for n in result.names):
            for value in self._system.type_of(name).choices:
                words = value, result.labels.value(self._system.declared(name).name, value)
                ways = [f"{typed}{link} {word}" for word in words for link in (" is", "")]
                values += words * (name in outputs)
                is_meant = folded(text) in map(folded, [*ways, *words * (name in outputs)])
                pairs += [(name, value)] * (is_meant if text else value not in view.held_values(name))
        if not pairs:
            raise FactError(f"No output has the value '{text}'.{did_you_mean(text, values)}")
        for name, value in dict.fromkeys(pairs):
            give(result.why_not(name, value))

    def _wrong(self, text: str) -> None:
        from neurules.engine.consulting.as_test import correction

        names = self._talk.result.names
        splits = ((text[: sign.start()], text[sign.end() :]) for sign in _NAMED_ANSWER.finditer(text[:500]))
        named = ((name, value) for typed, value in splits if (name := self._find(typed, inputs=False)))
        name, value = next(named, (names[0] if len(names) == 1 else "", text))
        if not (name and value) or self._system.declared(name).role is Role.INPUT:
            raise FactError(f"Give the right answer too, as in: wrong {names[0] if names else 'NAME'} is ...")
        tell(self._host.keep(correction(self._talk, name, value)))

    def _export(self, text: str) -> None:
        path = path_of(text or "FILE")
        self._host.export(path)
        tell(f"Wrote {path}.")

    def _stop(self) -> None:
        self._stopped = True


def path_of(typed: str) -> Path:
    """A path as a person types or pastes it, with no shell to take off quotes and expand `~`."""
    path = Path(printable(typed).strip().strip("\"'"))
    return path.expanduser() if path.parts[:1] == ("~",) else path
