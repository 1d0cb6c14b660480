"""The consultation as line prompts, for scripts and screen readers. It must not import textual."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path

from neurules.engine.consulting.consultation import Consultation, Question
from neurules.engine.consulting.view import (
    Standing,
    answer_in_words,
    candidates,
    held_values,
    remark_on,
    verdict,
)
from neurules.engine.explaining.what_if import WhatIf
from neurules.engine.explaining.wording import stretch
from neurules.engine.result import Result
from neurules.kb.errors import FactError, NeurulesError, did_you_mean, printable
from neurules.kb.types import TEXT
from neurules.kb.words import Spellings, folded
from neurules.tui.consultation.entries import are_numbered, matching, read_entry
from neurules.tui.consultation.host import Host

MOST_CHOICES_SHOWN = 30
MOST_LINES_OF_HOW = 30
HELP = """\
Answer with a value or its number, or with ? if you don't know. Or type:
  why              why this question is asked
  back             take back the last answer
  answers          the answers so far
  NAME = VALUE     answer any input, or change its answer
  change NAME      ask for an input again
  withdraw NAME    forget an answer
  list [TEXT]      every choice, or those that contain a text
  candidates       the values still in the running
  result           the result so far
  how [NAME]       how a value came about
  why not VALUE    why another value did not
  what if          what would change the result
  export FILE      write a report (.md, .json) or a test (.rules)
  quit             stop here
Where a choice is spelled like a command, or a text is asked for, put / before the command."""
_NAMED_ANSWER = re.compile(r"\s*(?:=|:|\bis\b)\s*")


def tell(text: str = "", end: str = "\n") -> None:
    """The dialogue goes to stderr, so that stdout holds results alone."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def give(text: object) -> None:
    print(printable(str(text)), flush=True)


def result_in_lines(talk: Consultation) -> str:
    """Each output with its status and advice, and what would settle those that are open."""
    system, result = talk.system, talk.result
    lines = []
    for name in system.outputs:
        lines += [verdict(system, result, name), *(f"  {advice}" for advice in result.advice(name))]
    if settling := WhatIf(system, talk.answers, talk.today).settling():
        lines.append(str(settling))
    return "\n".join(lines)


class Prompts:
    def __init__(self, host: Host) -> None:
        self._host, self._system = host, host.system
        self._talk = talk = host.talk
        self._typing = sys.stdin is not None and sys.stdin.isatty()
        self._inputs = Spellings(self._system.inputs)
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
            "result": lambda: give(result_in_lines(talk)),
            "what if": lambda: give(WhatIf(self._system, talk.answers, talk.today).changes()),
            "quit": self._stop,
            "exit": self._stop,
            "q": self._stop,
        }
        self._with_argument: dict[str, Callable[[str], None]] = {
            "why not": self._why_not,
            "how": self._how,
            "change": self._change,
            "withdraw": self._withdraw,
            "list": self._list,
            "export": self._export,
        }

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
            give(result_in_lines(self._talk))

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
        tell(f"\n{question.text}" + f" [{variable.name}]" * (variable.name not in question.text))
        if variable.help:
            tell(f"  {variable.help}")
        if prompt := variable.type.prompt(variable.unit):
            tell(f"  {prompt}.")
        self._choices(question, list(range(len(question.choices)))[:MOST_CHOICES_SHOWN])
        if (rest := len(question.choices) - MOST_CHOICES_SHOWN) > 0:
            tell(f"  and {rest:,} more: type list to see them all, or list TEXT to search.")
        if variable.type.several:
            tell(
                "  Give all that apply, with commas between, or none. Put ? after one that you are unsure of."
            )

    def _choices(self, question: Question, places: list[int]) -> None:
        numbered = are_numbered(question.choices)
        for place in places:
            tell(f"  {f'{place + 1}.' if numbered else '-'} {question.choices[place]}")

    def _conclude(self) -> None:
        if not self._typing and self._talk.result == self._concluded:
            return  # a script's spare answers changed nothing
        self._concluded = self._talk.result
        tell()
        give(result_in_lines(self._talk))
        lines: list[str] = []
        for name in self._system.outputs:
            if len(lines) <= MOST_LINES_OF_HOW:
                lines += str(self._talk.result.how(name)).splitlines()
        give("\n".join(["\nHow:", *(f"  {line}" for line in lines[:MOST_LINES_OF_HOW])]))
        if len(lines) > MOST_LINES_OF_HOW:
            tell("  Type how for the rest.")
        if self._typing:
            tell("\nPress Enter to finish, or type why not VALUE, what if, back, export FILE or help.")

    def _obey(self, line: str, question: Question | None) -> None:
        is_choice = question is not None and Spellings(question.choices).find(line) is not None
        wants_text = question is not None and question.declaration.type == TEXT
        if not is_choice and (self._command(line, wants_text) or self._named_answer(line, wants_text)):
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
            if name := self._inputs.find(line[: sign.start()].strip('"')):
                question = self._talk.reopen(name, whole=True)
                self._answer(question, read_entry(question, line[sign.end() :], self._talk.today))
                return True
        if "=" in line and not wants_text and not line.startswith(("<", ">", "=")):
            self._input(line.partition("=")[0].strip())
        return False

    def _input(self, text: str) -> str:
        if name := self._inputs.find(text):
            return name
        if not text:
            raise FactError("Name an input too. Type answers to see them.")
        raise FactError(f"'{text}' is not an input.{did_you_mean(text, self._system.inputs)}")

    def _answer(self, question: Question, value: object) -> None:
        self._talk.reply(question, value)
        if remark := remark_on(self._talk, question.variable):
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
        places = matching(question.choices, text)
        self._choices(question, places)
        if not places:
            tell("No choice fits that.")

    def _answers(self) -> None:
        lines = [f"{name}: {answer_in_words(self._talk, name)}" for name in self._talk.answers]
        tell("\n".join(lines) or "There are no answers yet.")

    def _candidates(self) -> None:
        result = self._talk.result
        for name in self._system.outputs:
            tell(verdict(self._system, result, name))
            for value, standing, activation, chance in candidates(self._system, result, name):
                detail = "" if chance is None else f", probability {chance:.0%}"
                if activation and standing is not Standing.OUT:
                    sums = stretch(activation.low, activation.high, "+")
                    detail += f", the sum of {activation.rule} is {sums} and it fires above 0"
                tell(f"  {value}: {standing}{detail}")

    def _how(self, text: str) -> None:
        names = (
            [Spellings(self._system.base.declarations).find(text) or text] if text else self._system.outputs
        )
        for name in names:
            give(self._talk.result.how(name))

    def _why_not(self, text: str) -> None:
        """Takes `VALUE` or `NAME is VALUE`. With neither, it explains every other value of each output."""
        system, result = self._system, self._talk.result
        pairs = [
            (name, value)
            for name in (system.base.declarations if text else system.outputs)
            for value in system.type_of(name).choices
            if folded(text) in (folded(f"{name} is {value}"), folded(f"{name} {value}"))
            or (name in system.output_names and folded(text) == folded(value))
            or (not text and value not in held_values(result, name))
        ]
        if not pairs:
            values = [value for name in system.outputs for value in system.type_of(name).choices]
            raise FactError(f"No output has the value '{text}'.{did_you_mean(text, values)}")
        for name, value in pairs:
            give(result.why_not(name, value))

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
