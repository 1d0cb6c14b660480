"""One question, with the control for its type. The one text field keeps the focus throughout."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static

from neurules.engine.consulting.asking import Question
from neurules.engine.explaining.wording import capitalised
from neurules.engine.facts.values import text_of
from neurules.kb.errors import FactError, printable
from neurules.kb.types import Date, OneOf
from neurules.kb.words import means_unknown
from neurules.tui.consultation.entries import LONGEST_ENTRY, are_numbered, as_entry, matching, read_entry
from neurules.tui.keys import act_in_turn
from neurules.tui.text import MUTED, lines, literal, one_line

ONE_KEY_CHOICES = 9
MOST_ROWS = 1000
_TICKS = {True: ("[x] ", "bold $text-success"), False: ("[ ] ", MUTED), None: ("[?] ", "bold $text-warning")}


class Extra(Enum):
    """A row that is not one of the choices."""

    CONTINUE = "Continue"
    UNKNOWN = "I don't know"
    WITHDRAW = "Withdraw this answer"
    KEEP = "Leave it as it was"


class Rows(OptionList, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        if event.chain > 1:  # or a double click would answer the next question too
            event.prevent_default()


class Entry(Input):
    """Offers each character to the card first, since some pick a choice at once."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move('cursor_up')", show=False),
        Binding("down", "move('cursor_down')", show=False),
        Binding("pageup", "move('page_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
    ]

    def __init__(self, card: QuestionCard) -> None:
        super().__init__(compact=True, select_on_focus=False, max_length=LONGEST_ENTRY)
        self.cursor_blink = False
        self._card = card

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(printable(text), start, end)

    async def on_key(self, event: events.Key) -> None:
        if event.key == "enter" or (event.character and self._card.take_key(event.character)):
            event.stop()
            event.prevent_default()
            if event.key == "enter":
                self._card.confirm()
        else:
            await act_in_turn(self, event)

    def action_move(self, movement: str) -> None:
        self._card.on_input_changed()
        if self._card.rows.scrollable_content_region or movement.startswith("cursor"):  # a page needs room
            getattr(self._card.rows, f"action_{movement}")()


class QuestionCard(Vertical):
    """`answer` is called, rather than a message sent, so that keys typed ahead reach the next question."""

    @dataclass
    class Closed(Message):
        withdrawn: bool

    def __init__(self, answer: Callable[[Any], None]) -> None:
        super().__init__(classes="pane")
        self._answer = answer
        self._wording = Static(id="wording")
        self.entry = Entry(self)
        self._fault = Static(classes="fault")
        self.rows = Rows(compact=True)
        self.question: Question | None = None
        self._today = datetime.date.min
        self._changing = False
        self._ticks: dict[str, bool | None] = {}
        self._listed: list[int | Extra] = []
        self._listed_for = ""

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._wording, can_focus=False)
        yield self.entry
        yield self._fault
        yield self.rows

    def ask(self, question: Question, today: datetime.date, changing: bool, earlier: Any) -> None:
        """`earlier` is what was said to this question before, to start from."""
        self.question, self._today, self._changing = question, today, changing
        parts = [literal(capitalised(question.member), "$text-accent")] * bool(question.member)
        parts += [literal(question.text, "bold"), *[literal(question.help, MUTED)] * bool(question.help)]
        parts += [literal(f"{question.prompt}.", "$text-primary")] * bool(question.prompt)
        self._wording.update(lines(parts))
        said = earlier if type(earlier) is dict else {}
        self._ticks = {value: said.get(value, False) for value in question.choices} if self._several else {}
        if set(self._ticks.values()) == {None}:
            self._ticks = dict.fromkeys(self._ticks, False)
        self.entry.placeholder = self._hint()
        self.entry.value = as_entry(earlier) if not question.choices and earlier is not None else ""
        self.entry.select_all()
        self._list()
        if earlier is not None and (text := text_of(earlier)) in question.choices[:MOST_ROWS]:
            self.rows.highlighted = self._listed.index(question.choices.index(text))

    def take_key(self, character: str) -> bool:
        """Whether a character, typed into the empty field, was a command."""
        if self.question is None or self.entry.value:
            return False
        self.on_input_changed()
        choices, row = self.question.choices, self._highlighted()
        if character == "?" and not any(choice.startswith("?") for choice in choices):
            if self._several and isinstance(row, int):
                self._tick(row, None)
            else:
                self._take(Extra.UNKNOWN)
        elif character == " ":
            if self._several and isinstance(row, int):
                self._tick(row, True)
        elif self._one_key and character in map(str, range(1, len(choices) + 1)):
            self._take(int(character) - 1)
            if self._listed_for == "" and Extra.CONTINUE in self._listed:
                self.rows.highlighted = self._listed.index(Extra.CONTINUE)
        else:
            return False
        return True

    def confirm(self) -> None:
        self.on_input_changed()
        row = self._highlighted()
        if self.question:
            self._take(Extra.CONTINUE if row is None else row)

    def on_input_changed(self) -> None:
        if self.question and self.entry.value != self._listed_for:
            self._list()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self.question and event.option in self.rows.options:
            self.screen.set_focus(self.entry)
            self._take(self._listed[event.option_index])

    @property
    def _several(self) -> bool:
        return self.question is not None and self.question.declaration.type.several

    @property
    def _one_key(self) -> bool:
        choices, labels = (self.question.choices, self.question.labels) if self.question else ((), ())
        return 0 < len(choices) <= ONE_KEY_CHOICES and not any(
            one[:1].isdigit() for one in (*choices, *labels)
        )

    def _hint(self) -> str:
        assert self.question
        declared = self.question.declaration.type
        if not self.question.choices:
            return (
                str(self._today)
                if isinstance(declared, Date)
                else f"Type a {'number' if declared.ordered else declared.name}"
            )
        if self._one_key:
            return "Tick by number or Space, then Enter" if self._several else "Press a number, or type"
        return f"Type to search {len(self.question.choices):,} choices"

    def _highlighted(self) -> int | Extra | None:
        return None if self.rows.highlighted is None else self._listed[self.rows.highlighted]

    def _list(self) -> None:
        assert self.question
        self._listed_for = self.entry.value
        choices, typed = self.question.choices, self.entry.value.strip()
        places = matching(self.question, typed) if typed else list(range(len(choices)))
        confirms = not choices or (self._several and not typed) or (typed and not places)
        extras = [Extra.CONTINUE] * bool(confirms) + [Extra.UNKNOWN]
        extras += [Extra.WITHDRAW, Extra.KEEP] * self._changing
        shown = places[:MOST_ROWS]
        # Above a long list, the other rows stay in sight.
        self._listed = [*extras, *shown] if len(places) > ONE_KEY_CHOICES else [*shown, *extras]
        self.rows.set_options(self._prompts(self._listed))
        first = Extra.CONTINUE if confirms else shown[0]
        if (
            len(typed) > 1
            and means_unknown(typed, may_be_a_value=True)
            and not (shown and means_unknown(choices[shown[0]]))
        ):
            first = Extra.UNKNOWN if not shown or len(typed) > 3 else first
        self.rows.highlighted = self._listed.index(first)
        hidden = len(places) - len(shown)
        unlisted = type(self.question.declaration.type) is OneOf and not places and first is Extra.CONTINUE
        misfit = (
            "No choice fits that." + " Enter gives it as something else." * self.question.declaration.open
        )
        self._complain(misfit if unlisted else f"Type to reach the other {hidden:,}." * bool(hidden))

    def _prompts(self, rows: list[int | Extra]) -> list[Content]:
        assert self.question
        choices = self.question.choices
        width, numbered = len(str(len(choices))) + 1, are_numbered([*choices, *self.question.labels])
        prompts = []
        for row in rows:
            if isinstance(row, Extra):
                key = {Extra.CONTINUE: "↵", Extra.UNKNOWN: "?"}.get(row, "")
                label = one_line(row.value, "italic")
                if row is Extra.CONTINUE and self._several and not self._listed_for:
                    count = sum(tick is not False for tick in self._ticks.values())
                    label = one_line(
                        f"Continue with {count:,} marked" if count else "None of these", "italic"
                    )
            else:
                key, label = str(row + 1) * numbered, one_line(self.question.labels[row])
                if self._several:
                    label = literal(*_TICKS[self._ticks[choices[row]]]) + label
            prompts.append(literal(f"{key:>{width}}  ", "bold") + label)
        return prompts

    def _tick(self, place: int, mark: bool | None) -> None:
        assert self.question
        value = self.question.choices[place]
        self._ticks[value] = False if self._ticks[value] is mark else mark
        if self.entry.value:
            self.entry.value = ""
            self._list()
            return
        changed: list[int | Extra] = [place, Extra.CONTINUE]
        for row, prompt in zip(changed, self._prompts(changed), strict=True):
            self.rows.replace_option_prompt_at_index(self._listed.index(row), prompt)

    def _take(self, row: int | Extra) -> None:
        assert self.question
        if isinstance(row, int):
            if self._several:
                self._tick(row, True)
            else:
                self._answer(self.question.choices[row])
        elif row is Extra.UNKNOWN:
            self._answer(None)
        elif row is not Extra.CONTINUE:
            self.post_message(self.Closed(withdrawn=row is Extra.WITHDRAW))
        elif self._several and not self.entry.value.strip():
            self._answer(dict(self._ticks))
        else:
            try:
                value = read_entry(self.question, self.entry.value, self._today)
            except FactError as error:
                self._complain(str(error))
                self.entry.select_all()
                return
            if type(value) is dict:
                value |= {name: tick for name, tick in self._ticks.items() if tick is not False}
            self._answer(value)

    def _complain(self, text: str) -> None:
        if text or self._fault.content:
            self._fault.update(literal(text))
