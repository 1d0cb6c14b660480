"""The workbench: a rule file, with what `check`, `test` and `graph` say about it as it is typed."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.timer import Timer
from textual.widgets import Footer, Static
from textual.widgets.text_area import Selection

from neurules.engine.explaining.explanation import Explanation
from neurules.kb.editing import Document
from neurules.kb.errors import DataError, FileError, NeurulesError, Source
from neurules.kb.loading import read_source
from neurules.kb.syntax.formatter import format_source
from neurules.tui.background import Background
from neurules.tui.consultation.host import Host
from neurules.tui.consultation.page import ConsultationPage
from neurules.tui.dialogs import Ask, Choose
from neurules.tui.shell import QUIT, Page
from neurules.tui.tabs import TabStrip
from neurules.tui.text import one_line
from neurules.tui.tree import ExplanationTree
from neurules.tui.workbench.draft import Draft
from neurules.tui.workbench.editor import RuleEditor
from neurules.tui.workbench.review import Review, TextLoader, review

PAUSE_BEFORE_CHECKING = 0.35
SECONDS_BETWEEN_LOOKS = 1.0
MOST_OFFERED = 200
FINDINGS, TESTS, TREE = range(3)
STARTER = """\
title "Taking an umbrella"

input raining: yes/no
    ask "Is it raining?"
output advice: one of umbrella, nothing default nothing

R1: if raining is yes then advice is umbrella
    because "Rain is wet."

test "a wet day":
    given raining is yes
    expect advice is umbrella
"""


class Panel(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "screen.turn(-1)", show=False),
        Binding("right", "screen.turn(1)", show=False),
    ]


class WorkbenchPage(Page):
    CSS_PATH = "page.tcss"
    AUTO_FOCUS = "RuleEditor"
    HELP = """\
[b]Editing[/b]
The text is checked whenever you pause, and faults are underlined. Ctrl+Z undoes and Ctrl+Y redoes. \
Shift with the arrows selects; Ctrl+X, Ctrl+C and Ctrl+V cut, copy and paste. \
Tab completes a name, value or keyword.

[b]The panel[/b]
Esc moves between the text and the panel. There, ← and → turn the tabs, Enter or a click jumps to the line, \
in an included file too, and Space folds a branch.

[b]Trying the rules[/b]
F5 consults the text as it stands, saved or not. At the result, Ctrl+T adds the case to the text as a test."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save", tooltip="Save the file"),
        Binding("f5,ctrl+r", "consult", "Consult", tooltip="Consult the text as it stands"),
        Binding("f8", "next_finding", "Next fault", tooltip="Jump to the next finding"),
        Binding("ctrl+f", "find", "Find", priority=True, tooltip="Find the next place that holds a text"),
        Binding("ctrl+g", "go_to", "Go to line", priority=True, show=False, tooltip="Jump to a line"),
        Binding("ctrl+b", "back", "Back", tooltip="Go back to the file that was open before"),
        Binding("f9", "format", "Format", show=False, tooltip="Lay the text out as fmt does"),
        Binding("f2", f"tab({FINDINGS})", "Findings", show=False, tooltip="Show the findings"),
        Binding("f3", f"tab({TESTS})", "Tests", show=False, tooltip="Show the test results"),
        Binding("f4", f"tab({TREE})", "Tree", show=False, tooltip="Show the dependency tree"),
        Binding(
            "escape",
            "switch",
            show=False,
        ),
        QUIT,
    ]

    def __init__(self, draft: Draft, load: TextLoader) -> None:
        super().__init__()
        self.draft = draft
        self._load = load
        self._name_of_file = str(draft.path)
        self.editor = RuleEditor(STARTER if draft.text is None else draft.text)
        self._state = Static(id="state")
        self._tabs = TabStrip(["F2 Findings", "F3 Tests", "F4 Tree"])
        self._results = ExplanationTree(links=True)
        self.background = Background(self)
        self.review: Review | None = None
        self._reviewed: str | None = None
        self._pause: Timer | None = None
        self._outdated = False
        self._sought = ""
        self._discarded = False
        self._earlier: list[tuple[Path, int, int]] = []  # the files that were open before, with the place

    @property
    def unsaved(self) -> bool:
        """Whether there is work that leaving now would lose."""
        source = self.editor.source
        if self.draft.text is None:
            return source != STARTER and not self._discarded
        return (source != self.draft.text or not self.draft.exists()) and not self._discarded

    def compose(self) -> ComposeResult:
        yield Horizontal(Static(one_line(self._name_of_file), id="title"), self._state, id="top")
        yield Container(self.editor, Panel(self._tabs, self._results, id="panel", classes="pane"), id="bench")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.set_interval(SECONDS_BETWEEN_LOOKS, self.look_at_disk)
        self._show_state()
        self.on_tab_strip_chosen()
        self.check()

    def on_text_area_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(PAUSE_BEFORE_CHECKING, self.check)
        self.background.cancel()
        self._show_state()

    def check(self) -> None:
        source = self.editor.source

        def work() -> Review:
            try:
                return review(source, self._name_of_file, self._load)
            except Exception as error:  # a fault of ours must not close the editor over the author's work
                return Review(
                    None, [Explanation(f"The check itself failed: {error!r}", [], {"kind": "error"})]
                )

        if source != self._reviewed:
            self.background.run(work, partial(self._show_review, source))
        self._label_tabs()

    def on_tab_strip_chosen(self) -> None:
        found, tab = self.review, self._tabs.current
        branches: list[Explanation] = []
        if found is None:
            note = "Checking…"
        elif found.system is None and tab != FINDINGS:
            note = "The text does not load. Its findings say why."
        else:
            branches, note = [
                (found.findings, "Nothing found."),
                (found.tests, "There are no tests. Consult with F5, then add the case with Ctrl+T."),
                (found.tree, "Nothing is declared."),
            ][tab]
        self._results.show(branches or [Explanation(note, [], {"kind": "note"})], 1 if tab == TESTS else 99)

    def on_explanation_tree_followed(self, event: ExplanationTree.Followed) -> None:
        details = event.node.details
        if details["file"] == self._name_of_file:
            self.editor.go_to(details["line"], details.get("column", 1))
        else:
            self._open(Path(details["file"]), details["line"], details.get("column", 1))

    def action_back(self) -> None:
        self._open(*self._earlier[-1], is_back=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or bool(self._earlier)

    def _open(self, path: Path, line: int, column: int, is_back: bool = False) -> None:
        """Goes on in another file of the base. Work in this one is saved first."""

        def switch() -> None:
            try:
                draft = Draft(path)
            except FileError as error:
                self._refuse(str(error))
                return
            here = self.draft.path, *(place + 1 for place in self.editor.cursor_location)
            self._earlier = self._earlier[:-1] if is_back else [*self._earlier, here]  # type: ignore[list-item]
            self.draft, self._name_of_file, self._reviewed, self._outdated = draft, str(path), None, False
            self.query_one("#title", Static).update(one_line(self._name_of_file))
            self.editor.open(STARTER if draft.text is None else draft.text)
            self.editor.go_to(line, column)
            self.refresh_bindings()
            self.check()

        if not self.unsaved:
            switch()
            return
        message = f"That is in {path}. {self.draft.path.name} has changes that are not saved."
        options = {"save": "Save them, and open it", "stay": "Go on editing"}
        self.app.push_screen(
            Choose("Unsaved work", message, options),
            lambda key: self.action_save(switch) if key == "save" else None,
        )

    def on_rule_editor_completing(self) -> None:
        """Types what all the fitting words start with. If that adds nothing, it offers them."""
        editor = self.editor
        source, (row, column) = Source(self._name_of_file, editor.source), editor.cursor_location
        end = source.line_starts[row] + column
        start, found = Document(source, read_source).completions(end)
        typed = source.text[start:end]
        found = [one for one in found if one.text.startswith(typed)]
        declared = [
            one for one in found if one.kind in ("name", "value")
        ]  # which go before the language's words
        fitting = {one.text: f"{one.text}  {one.detail}".rstrip() for one in declared or found}

        def put(word: str | None) -> None:
            if word:
                editor.insert(word[len(typed) :], maintain_selection_offset=False)

        if len(
            common := "".join(
                same[0] for same in takewhile(lambda same: len({*same}) == 1, zip(*fitting, strict=False))
            )
        ) > len(typed):
            put(common)
        elif len(fitting) > 1:
            self.app.push_screen(
                Choose("Complete", "These fit here.", dict(islice(fitting.items(), MOST_OFFERED))), put
            )

    def action_tab(self, place: int) -> None:
        self._tabs.choose(place)
        self._results.focus()

    def action_turn(self, step: int) -> None:
        self._tabs.choose(self._tabs.current + step)

    def action_switch(self) -> None:
        (self._results if self.editor.has_focus else self.editor).focus()

    def action_next_finding(self) -> None:
        places = sorted((line, column) for _, line, column, _ in self._marks())
        row, column = self.editor.cursor_location
        if places:
            self._tabs.choose(FINDINGS)
            self.editor.go_to(*next((place for place in places if place > (row + 1, column + 1)), places[0]))
        else:
            self.tell("There are no findings in this file.")

    def action_find(self) -> None:
        def find(sought: str) -> None:
            text, editor = self.editor.text, self.editor
            source, pattern = Source("", text), re.compile(re.escape(sought), re.IGNORECASE)
            row, column = max(editor.selection)
            match = pattern.search(text, source.line_starts[row] + column) or pattern.search(text)
            if not match or not sought:
                raise DataError(f"'{sought}' is not in the text.")
            line, first = source.position(match.start())
            self._sought = sought
            editor.go_to(line, first)
            editor.selection = Selection((line - 1, first - 1), (line - 1, first - 1 + len(match[0])))

        self.app.push_screen(Ask("Find", "The text to find, in either case", self._sought, "Find", find))

    def action_go_to(self) -> None:
        def go(typed: str) -> None:
            if not re.fullmatch(r"\d{1,9}", typed.strip()):
                raise DataError("Type the number of a line.")
            self.editor.go_to(int(typed))

        self.app.push_screen(
            Ask("Go to line", f"From 1 to {self.editor.document.line_count:,}", "", "Go", go)
        )

    def action_format(self) -> None:
        try:
            self.editor.rewrite(format_source(Source(self._name_of_file, self.editor.source)))
        except NeurulesError:
            self._refuse("The text cannot be laid out until its syntax is right.")

    def action_consult(self) -> None:
        source = self.editor.source
        try:
            checked = self.review.system if self.review and source == self._reviewed else None
            system = checked or self._load(source, self._name_of_file)
        except NeurulesError:
            self._refuse("The text does not load, so it cannot be consulted.")
            return
        if not system.plan.goals:
            self._refuse("There is nothing to work out. Declare an output.")
            return
        self.app.push_screen(ConsultationPage(Host(system, self.draft.path.name), add_test=self._add_test))

    def action_save(self, then: Callable[[], None] = lambda: None) -> None:
        def decide(choice: str | None) -> None:
            try:
                if choice == "overwrite":
                    self.draft.save(self.editor.source)
                elif choice == "both":
                    self.tell(f"Your text is in {self.draft.keep_copy(self.editor.source)}.", timeout=20)
                if choice in ("both", "load"):
                    self.editor.rewrite(self.draft.read())
            except FileError as error:
                self.tell(f"Not saved. {error}", severity="error", timeout=20)
                return
            if choice:
                self._outdated = False
                self._show_state()
            if choice == "overwrite":
                then()

        if not self.draft.differs_on_disk():
            decide("overwrite")
            return
        options = {
            "both": "Load it, and keep my text in a copy beside it",
            "overwrite": "Overwrite it with my text",
            "load": "Load it in place of my text (Ctrl+Z undoes)",
        }
        message = f"{self.draft.path.name} has changed on disk since it was read."
        self.app.push_screen(Choose("Changed on disk", message, options), decide)

    def leave(self) -> None:
        def decide(choice: str | None) -> None:
            if choice == "save":
                self.action_save(then=self.app.exit)
            elif choice == "discard":
                self._discarded = True
                self.app.exit()

        if not self.unsaved:
            self.app.exit()
            return
        options = {"save": "Save and quit", "discard": "Quit without saving", "stay": "Go on editing"}
        self.app.push_screen(
            Choose("Unsaved work", f"{self.draft.path.name} has changes that are not saved.", options), decide
        )

    def look_at_disk(self) -> None:
        """Follows a change on disk if nothing has been typed, and otherwise says that there is one."""
        if not self.draft.was_touched():
            return
        self._outdated = self.draft.differs_on_disk()
        if self._outdated and not self.unsaved:
            try:
                self.editor.rewrite(self.draft.read())
                self._outdated = False
                self.tell("The file changed on disk, and was read again.")
            except FileError as error:
                self.tell(str(error), severity="error")
        self._show_state()

    def _refuse(self, text: str) -> None:
        self.tell(text, severity="error")
        self._tabs.choose(FINDINGS)
        self.check()

    def _add_test(self, statement: str) -> None:
        text, editor = self.editor.text, self.editor
        gap = "\n" * (2 - min(len(text) - len(text.rstrip("\n")), 2))
        editor.insert(gap + statement, editor.document.end)
        editor.go_to(editor.document.line_count - statement.count("\n"))
        self._tabs.choose(TESTS)

    def _marks(self) -> list[tuple[str, int, int, int]]:
        found = (finding.details for finding in (self.review.findings if self.review else ()))
        return [
            (d["kind"], d["line"], d["column"], d["length"])
            for d in found
            if d.get("file") == self._name_of_file
        ]

    def _show_review(self, source: str, found: Review) -> None:
        self.review, self._reviewed = found, source
        self._label_tabs()
        self.editor.mark(self._marks())
        self.on_tab_strip_chosen()

    def _label_tabs(self) -> None:
        found = self.review or Review(None, [])
        total = found.passed + found.failed
        findings = " (…)" if self.background.busy else f" ({len(found.findings):,})" * bool(found.findings)
        tests = f" ({found.failed:,} fail)" if found.failed else f" ({total:,} pass)" * bool(total)
        self._tabs.relabel([f"F2 Findings{findings}", f"F3 Tests{tests}", "F4 Tree"])

    def _show_state(self) -> None:
        state = "not saved" if self.unsaved else "new file" if self.draft.text is None else "saved"
        state = f"CHANGED ON DISK, {state}" if self._outdated else state
        if state != self._state.content:
            self._state.update(state)
