"""The consultation screen."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer, Static

from neurules.engine.consulting.asking import Question
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.explaining.explanation import Explanation
from neurules.kb.errors import FactError, printable
from neurules.kb.statements import CaseTest
from neurules.kb.syntax.printer import print_statements
from neurules.tui.background import Background
from neurules.tui.consultation.answers import Answers
from neurules.tui.consultation.candidates import Candidates, Prospect, prospects
from neurules.tui.consultation.host import Host
from neurules.tui.consultation.question import QuestionCard
from neurules.tui.shell import QUIT, ROOMY_HEIGHT, Page
from neurules.tui.text import one_line
from neurules.tui.tree import ExplanationTree

if TYPE_CHECKING:
    from neurules.tui.consultation.conclusion import Conclusion

SECONDS_TO_READ = 0.2
MOST_TO_REMOVE = 1000
_FORMATS = {
    ".md": "A report in Markdown",
    ".json": "A report in JSON",
    ".rules": "A test statement for the rule file",
}


class ConsultationPage(Page):
    """With `add_test` it runs over the workbench."""

    CSS_PATH = "page.tcss"
    AUTO_FOCUS = ""
    HELP = """\
[b]Answering[/b]
Press a choice's number, or type part of it and press Enter, or click it. Press ? if you don't know. \
Where several may apply, Space ticks the highlighted one, and ? marks it as unknown.

[b]Changing an answer[/b]
Tab moves between the panes. In Answers, Enter or a click reopens one, and Delete withdraws it. \
Where there is a list, such as the people of a household, F6 adds a member or removes one.

[b]Candidates[/b]
✓ holds   ~ estimated   • still possible   ✗ ruled out
··■■│■··· is the range that a neurule's sum can still have. \
The neurule fires once all of it is right of the line. A bar without a line is a probability.

[b]The result[/b]
1 to 4, or ← and →, turn between the reasons in brief, the reasoning in full, why another value was not \
reached, and what would change the result. Enter folds a branch. \
If you know the result to be wrong, F7 takes the right one.
[b]certain[/b]: no further answer can change it. [b]provisional[/b]: estimated, as answers are missing. \
[b]unknown[/b]: not settled. [b]none[/b]: no rule gives a value."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f2,ctrl+y", "why", "Why", tooltip="Show or hide why this question is asked"),
        Binding("f3,ctrl+n", "unknown", "Don't know", tooltip="Answer that you don't know"),
        Binding("f4,ctrl+z", "back", "Back", tooltip="Take back the last answer or change"),
        Binding("f5", "result", "Result", tooltip="Show or hide the result so far"),
        Binding("f6", "members", "Members", tooltip="Add a member to a list, or remove one"),
        Binding("f7", "wrong", "That is wrong", tooltip="Give the right answer, which is kept as a test"),
        Binding("ctrl+s", "export", "Export", tooltip="Write a report, or the case as a test"),
        Binding("ctrl+t", "add_test", "Add test", tooltip="Add this case to the rules as a test"),
        Binding("ctrl+r", "again", "New case", tooltip="Start a new consultation"),
        Binding("escape", "escape", show=False),
        Binding("ctrl+c", "leave", show=False, priority=True),
        QUIT,
    ]

    def __init__(self, host: Host, notice: str = "", add_test: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self._host, self._add_test = host, add_test
        self._notice = Static(one_line(notice), id="notice")
        self._notice.display = bool(notice)
        self._state = Static(id="state")
        self._whereabouts = Static(id="whereabouts", markup=False)
        self.card = QuestionCard(self._answer)
        self._why = ExplanationTree(id="why")
        self._answers = Answers()
        self._candidates = Candidates()
        self.conclusion: Conclusion | None = None
        self.background = Background(self)
        self._reopened: Question | None = None
        self._peeking = False
        self._wants_why = False

    @property
    def talk(self) -> Consultation:
        return self._host.talk

    def compose(self) -> ComposeResult:
        yield Horizontal(Static(one_line(self._host.title), id="title"), self._state, id="top")
        with Horizontal(id="body"):
            yield Vertical(self.card, self._why, id="main")
            yield Vertical(self._notice, self._candidates, self._answers, id="side")
        yield self._whereabouts
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._why.border_title = "Why this question"
        self._wants_why = self.app.size.height >= ROOMY_HEIGHT
        self._show()
        self.set_timer(SECONDS_TO_READ, self._build_conclusion)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        asking = self.card.question is not None
        return {
            "why": asking,
            "unknown": asking,
            "result": asking or self._peeking,
            "export": not asking and not self._add_test,
            "add_test": not asking and bool(self._add_test),
            "again": not asking,
            "wrong": not asking and bool(self.talk.result.names),
            "members": any(self.talk.result.size(home) is not None for home in self._host.system.base.lists),
        }.get(action, True)

    def action_why(self) -> None:
        self._wants_why = self._why.display = not self._wants_why
        if not self._wants_why:
            self.set_focus(self.card.entry)
        self._look_ahead()

    def action_unknown(self) -> None:
        self._answer(None)

    def action_back(self) -> None:
        if self._reopened or self._peeking:
            self.action_escape()
            return
        answers = self.talk.answers
        if (name := self.talk.undo()) is None:
            self.tell("There is nothing to take back.")
            return
        question = self.talk.next_question()
        self._changed(answers.get(name) if question and question.variable == name else None)

    def action_result(self) -> None:
        self._peeking, self._reopened = not self._peeking, None
        self._show()

    def action_escape(self) -> None:
        if self.card.question and self.card.question.choices and self.card.entry.value:
            self.card.entry.value = ""
        elif self._reopened or self._peeking:
            self._reopened, self._peeking = None, False
            self._show()
        elif self._add_test:
            self.action_leave()
        elif self.card.question:
            self.set_focus(self.card.entry)

    def action_members(self) -> None:
        from neurules.tui.dialogs import Choose

        talk, changes = self.talk, dict[str, tuple[str, Callable[[], object]]]()
        for home, head in talk.system.base.lists.items():
            if (size := talk.result.size(home)) is not None:
                changes[home] = f"Add {head.label or home} {size + 1}", partial(talk.add_member, home)
                for number in range(1, min(size, MOST_TO_REMOVE) + 1):
                    called = talk.result.labels.member(home, number)
                    changes[f"{home}.{number}"] = (
                        f"Remove {called}",
                        partial(talk.remove_member, home, number),
                    )

        def change(choice: str | None) -> None:
            try:
                if choice:
                    changes[choice][1]()
                    self._changed()
            except FactError as error:
                self.tell(str(error), severity="error")

        options = {key: text for key, (text, _) in changes.items()}
        self.app.push_screen(Choose("Members", "Back undoes either.", options), change)

    def action_again(self) -> None:
        self._host.start_again()
        self._changed()

    def action_leave(self) -> None:
        if not self._add_test:
            self.leave()
        elif self.is_active:
            self.dismiss()

    def action_add_test(self) -> None:
        from neurules.engine.consulting.as_test import as_test

        if self._add_test and self.is_active:
            self._add_test(as_test(self.talk))
            self.dismiss()

    def action_wrong(self) -> None:
        from neurules.tui.consultation.correcting import Correcting

        def keep(test: CaseTest) -> None:
            if self._add_test:
                self._add_test(print_statements([test]))
                self.call_later(self.action_leave)
            else:
                self.tell(self._host.keep(test), timeout=20)

        def ask(name: str) -> None:
            self._reopened, self._peeking = self.talk.reopen(name, whole=True), False
            self._show()

        Correcting(self, self.talk, keep, ask).start()

    def action_export(self) -> None:
        from neurules.tui.consultation.prompts import path_of
        from neurules.tui.dialogs import Ask, Choose

        def write(typed: str) -> None:
            self._host.export(path_of(typed))
            self.tell(f"Wrote {path_of(typed)}.")

        def name_it(suffix: str | None) -> None:
            if suffix:
                stem = f"{Path(self._host.name).stem}-{'test' if suffix == '.rules' else 'report'}"
                names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in itertools.count(1))
                unused = next(name for name in names if not Path(name).exists())
                self.app.push_screen(Ask("Export", "The file to write", unused, "Write", write))

        self.app.push_screen(Choose("Export", "What shall be written?", _FORMATS), name_it)

    def on_answers_picked(self, event: Answers.Picked) -> None:
        if event.withdrawn:
            self.talk.withdraw(event.name)
            self._changed()
        else:
            self._reopened, self._peeking = self.talk.reopen(event.name), False
            self._show(self.talk.answers[event.name])

    def on_question_card_closed(self, event: QuestionCard.Closed) -> None:
        if self._reopened and event.withdrawn:
            self.talk.withdraw(self._reopened.variable)
        self._changed()

    def _answer(self, value: Any) -> None:
        if question := self.card.question:
            self.talk.reply(question, value)
            if remark := self.talk.view().remark_on(question.variable):
                self.tell(remark, severity="warning")
            self._changed()

    def _changed(self, earlier: Any = None) -> None:
        self._reopened, self._peeking = None, False
        self._notice.display = False
        if notice := self._host.changed():
            self.tell(notice, severity="error" if self._host.has_failed else "warning", timeout=20)
        self._show(earlier)

    def _show(self, earlier: Any = None) -> None:
        talk = self.talk
        view = talk.view()
        question = None if self._peeking else self._reopened or view.question
        self.card.question = question
        self.card.display = question is not None
        self._why.display = question is not None and self._wants_why
        if self.conclusion:
            self.conclusion.display = question is None
        if question:
            heading = view.section or view.how_far
            self.card.border_subtitle = view.how_far * bool(view.section and not self._reopened)
            title = f"Change {view.result.label(question.variable)}" if self._reopened else heading
            self.card.border_title = one_line(title)
            self.card.ask(question, talk.today, self._reopened is not None, earlier)
            self.set_focus(self.card.entry)
        else:
            self._conclude()
        self._answers.show(view.answers)
        kept = "NOT SAVED" if self._host.has_failed else "saved" if self._host.is_saved else ""
        whereabouts = self._host.whereabouts()
        self._whereabouts.display = bool(whereabouts)
        if whereabouts != self._whereabouts.content:
            self._whereabouts.update(printable(whereabouts))
        state = "Esc returns to the rules" if self._add_test else kept
        if state != self._state.content:
            self._state.update(state)
        if talk.system.base.lists:
            self.refresh_bindings()
        self._look_ahead()

    def _conclude(self) -> None:
        conclusion = self._build_conclusion()
        conclusion.view, conclusion.display = self.talk.view(), True
        conclusion.show()
        self.set_focus(None)
        conclusion.call_later(self._focus_conclusion)

    def _build_conclusion(self) -> Conclusion:
        """Not at the start, so that the first question is quick, but while the user reads it."""
        if self.conclusion is None:
            from neurules.tui.consultation.conclusion import Conclusion

            self.conclusion = Conclusion(self.talk.view())
            self.conclusion.display = False
            self.query_one("#main").mount(self.conclusion)
        return self.conclusion

    def _focus_conclusion(self) -> None:
        if self.conclusion and self.card.question is None:
            self.set_focus(self.conclusion.reasons)

    def _look_ahead(self) -> None:
        """The candidates and the reason for the question follow the question itself."""
        view, question = self.talk.view(), self.card.question
        why = question.why if question and self._wants_why else None

        def show(found: tuple[tuple[list[Prospect], int], Explanation | None]) -> None:
            self._candidates.show(*found[0])
            self._why.show(found[1].children or [found[1]] if found[1] else [])

        self.background.run(lambda: (prospects(view), why() if why else None), show)
