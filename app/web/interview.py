"""The interview for a person.

Every page is a form that carries the answers so far, so the server keeps none.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs

from anyio import to_thread
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from neurules.engine.consulting.asking import Question
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.saved import Saved
from neurules.engine.consulting.view import MEANINGS
from neurules.engine.system import System
from neurules.kb.errors import FactError, NeurulesError, printable
from neurules.reports import as_markdown
from neurules.web.controls import Fields, answer_in, as_fields, control_for, first, keyboard_for
from neurules.web.limits import LARGEST_BODY, TooLargeError, body_of, members_in

# No shared cache may keep a page. The browser may, or its Back button would ask to send the form again.
PRIVATE = {"cache-control": "private, max-age=0"}
RULES_CHANGED = (
    "The rules have changed since you began. Your answers are kept, and the result follows the new rules."
)
MOST_EXPLAINED = 12  # outputs; the report has them all

_templates = Environment(
    loader=PackageLoader("neurules.web", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda part: printable(part) if type(part) is str else part,
)


@cache
def _style() -> bytes:
    return files("neurules.web").joinpath("style.css").read_bytes()


async def stylesheet(request: Request) -> Response:
    return Response(_style(), headers={"cache-control": "max-age=3600"}, media_type="text/css")


class Interview:
    def __init__(self, current: Callable[[], System]) -> None:
        self._current = current

    async def page(self, request: Request) -> Response:
        turn = _Turn(self._current(), request.scope.get("root_path", ""))
        if request.method != "POST":
            return turn.rendered("start")
        try:
            body = await body_of(request, LARGEST_BODY)
        except TooLargeError:
            return turn.rendered("problem", 413, problem="That was too much to take in at once.")
        return await to_thread.run_sync(turn.reply_to, body)


class _Turn:
    """One request. Its field `action` has a verb, and perhaps the name that it is about."""

    talk: Consultation

    def __init__(self, system: System, root: str) -> None:
        self._system, self._root, self._notice = system, root, ""

    def rendered(self, page: str, status: int = 200, **parts: Any) -> Response:
        parts |= {"title": self._system.title or "Interview", "root": self._root, "notice": self._notice}
        return HTMLResponse(_templates.get_template(f"{page}.html").render(parts), status, PRIVATE)

    def _of_talk(self, page: str, status: int = 200, **parts: Any) -> Response:
        talk = self.talk
        return self.rendered(
            page, status, state=talk.to_json(), view=talk.view(), result=talk.result, **parts
        )

    def reply_to(self, body: bytes) -> Response:
        form = parse_qs(body.decode(errors="replace"))
        fields = {name: [text.replace("\r\n", "\n") for text in texts] for name, texts in form.items()}
        try:
            self.talk = self._resumed(first(fields, "state"))
            return self._act(*first(fields, "action").partition(" ")[::2], fields)
        except NeurulesError as error:
            return self.rendered("problem", 422, problem=str(error))

    def _resumed(self, state: str) -> Consultation:
        """Answers that the rules no longer take are asked for again."""
        talk = self._system.consult()
        try:
            saved = Saved.from_json(state) if state else talk.saved()
        except ValueError as error:
            raise FactError(f"The answers that came with this page cannot be read: {error}.") from None
        members_in(self._system, {answer.input: answer.value for answer in saved.answers})
        try:
            talk.restore(saved)
        except FactError as error:
            fitting = tuple(answer for answer in saved.answers if answer.input not in error.faults)
            talk.restore(Saved(saved.checksum, saved.today, False, fitting))
            self._notice = " Some no longer fit, and will be asked for again if they are needed."
        self._notice = (RULES_CHANGED + self._notice) * talk.rules_changed
        return talk

    def _act(self, verb: str, name: str, fields: Fields) -> Response:
        talk = self.talk
        match verb:
            case "answer" | "unknown":
                return self._take(verb, name, fields)
            case "back":
                answers, name = talk.answers, talk.undo() or ""
                return self._ask(self._question(name), answers[name]) if name else self.rendered("start")
            case "change":
                return self._ask(talk.reopen(name), talk.answers.get(name), is_change=True)
            case "add":
                talk.add_member(name)
                members_in(self._system, talk.answers)
            case "remove":
                home, _, number = name.rpartition(" ")
                talk.remove_member(home, int(number) if number.isdecimal() and len(number) < 9 else 0)
            case "review" | "report":
                return self._of_talk(verb, meanings=MEANINGS)
            case "download":
                report = as_markdown(talk, self._system.title or "the rules").encode(errors="replace")
                headers = {
                    "content-disposition": 'attachment; filename="report.md"',
                    "cache-control": "no-store",
                }
                return Response(report, headers=headers, media_type="text/markdown")
        return self._onward()

    def _question(self, name: str) -> Question:
        asked = self.talk.next_question()
        return asked if asked and asked.variable == name else self.talk.reopen(name)

    def _take(self, verb: str, name: str, fields: Fields) -> Response:
        talk, is_change = self.talk, bool(first(fields, "change"))
        try:
            question = talk.reopen(name) if is_change else self._question(name)
        except FactError:
            if not talk.rules_changed:
                raise
            return self._onward()
        try:
            value = None if verb == "unknown" else answer_in(fields, question, talk.today)
            members_in(self._system, talk.answers | {name: value})
            talk.reply(question, value)
        except FactError as error:
            return self._ask(question, is_change=is_change, typed=fields, error=str(error))
        self._notice = self._notice or talk.view().remark_on(question.variable) * (not question.choices)
        return self._onward()

    def _onward(self) -> Response:
        if question := self.talk.next_question():
            return self._ask(question)
        return self._of_talk("result", meanings=MEANINGS, most=MOST_EXPLAINED)

    def _ask(
        self,
        question: Question,
        earlier: Any = None,
        *,
        is_change: bool = False,
        typed: Fields | None = None,
        error: str = "",
    ) -> Response:
        return self._of_talk(
            "question",
            question=question,
            control=control_for(question),
            keyboard=keyboard_for(question),
            typed=as_fields(question, earlier) if typed is None else typed,
            is_change=is_change,
            error=error,
        )
