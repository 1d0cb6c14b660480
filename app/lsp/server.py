"""Speaks the Language Server Protocol for `Document`."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

import neurules
from neurules.engine.checks.findings import example_text, find_faults
from neurules.engine.system import System
from neurules.kb.editing import Document
from neurules.kb.errors import NeurulesError, Place, Problem, RuleFileError, Source
from neurules.kb.functions import BUILT_IN
from neurules.kb.loading import SUFFIX, checked, read_source, source_of
from neurules.kb.spelling import STRING, composed, is_name, short, spell_name, spell_value, unquoted
from neurules.kb.statements import Definition, ModelRule
from neurules.kb.syntax.formatter import format_source
from neurules.kb.syntax.mentions import CALL, Mention
from neurules.learners.models.opening import open_model

PAUSE = 0.15  # seconds without a key before the file is checked
REQUEST_FAILED = -32803
_KINDS = {
    "name": lsp.CompletionItemKind.Variable,
    "value": lsp.CompletionItemKind.EnumMember,
    "function": lsp.CompletionItemKind.Function,
    "keyword": lsp.CompletionItemKind.Keyword,
}


class RuleServer(LanguageServer):
    def __init__(self) -> None:
        super().__init__("neurules", neurules.__version__, lsp.TextDocumentSyncKind.Full)
        self.documents: dict[str, tuple[Document, dict[Path, str | None]]] = {}
        self.edits = 0

    def source(self, uri: str) -> Source:
        return source_of(self.workspace.get_text_document(uri).source, to_fs_path(uri) or uri)

    def uri_of(self, name: str | Path) -> str:
        path = Path(name).resolve()
        opened = (
            uri for uri in self.workspace.text_documents if Path(to_fs_path(uri) or uri).resolve() == path
        )
        return next(opened, None) or from_fs_path(str(path)) or str(name)

    def read(self, path: Path) -> Source:
        uri = self.uri_of(path)
        return self.source(uri) if uri in self.workspace.text_documents else read_source(path)

    def document(self, uri: str) -> Document:
        """It is kept until the editor changes a text, or a file that it includes changes on disk."""
        document, read = self.documents.get(uri, (None, {}))
        if document is None or any(self._text(path) != text for path, text in read.items()):
            read = {}

            def noting(path: Path) -> Source:
                read[path] = None
                source = self.read(path)
                read[path] = source.text
                return source

            document = Document(self.source(uri), noting)
            self.documents[uri] = document, read
        return document

    def _text(self, path: Path) -> str | None:
        with contextlib.suppress(NeurulesError):
            return self.read(path).text
        return None

    def range_of(self, place: Place) -> lsp.Range:
        ends = []
        for offset in place[1:]:
            line, column = place.source.position(offset)
            before = place.source.text[offset - column + 1 : offset]
            ends.append(lsp.Position(line - 1, self.workspace.position_codec.client_num_units(before)))
        return lsp.Range(*ends)

    def location_of(self, place: Place) -> lsp.Location:
        return lsp.Location(self.uri_of(place.source.name), self.range_of(place))

    def at(self, uri: str, position: lsp.Position) -> tuple[Document, int]:
        document = self.document(uri)
        text, starts = document.source.text, document.source.line_starts
        offset, units = starts[position.line] if position.line < len(starts) else len(text), 0
        while units < position.character and text[offset : offset + 1] not in ("", "\n"):
            units += self.workspace.position_codec.client_num_units(text[offset])
            offset += 1
        return document, offset

    def mention(self, uri: str, position: lsp.Position) -> tuple[Document, Mention | None]:
        document, offset = self.at(uri, position)
        return document, document.mention_at(offset)

    def sharing(self, document: Document, mention: Mention) -> Iterator[Document]:
        """This document, and the others in the workspace that see the same declaration."""
        yield document
        declared = document.base.declarations.get(mention.variable)
        if declared is None:
            return
        home = Path(declared.place.source.name).resolve()
        own = Path(document.source.name).resolve()
        folders = {to_fs_path(folder.uri) for folder in self.workspace.folders.values()}
        roots = set(filter(None, {*folders, self.workspace.root_path})) or {own.parent}
        nearby = {path.resolve() for root in roots for path in Path(root).rglob(f"*{SUFFIX}")}
        nearby |= {Path(to_fs_path(uri) or uri).resolve() for uri in self.workspace.text_documents}
        for path in sorted(nearby - {own}):
            with contextlib.suppress(NeurulesError):
                source = self.read(path)
                other = Document(source, self.read) if "include" in source.text else None
                twin = other and other.base.declarations.get(mention.variable)
                if other and twin and Path(twin.place.source.name).resolve() == home:
                    yield other

    def uses(self, documents: list[Document], mention: Mention) -> list[Place]:
        places = [place for document in documents for place in document.uses(mention.variable, mention.value)]
        if mention.value is None:
            places += [place for document in documents for place in document.shown_in_texts(mention.variable)]
        distinct = {(Path(place.source.name).resolve(), place.start): place for place in places}
        return list(distinct.values())

    def diagnostic(self, document: Document, problem: Problem, fatal: bool) -> lsp.Diagnostic:
        place, message = problem.place, "\n".join(filter(None, (problem.message, example_text(problem))))
        if place.source is not document.source:
            place, message = Place(document.source, 0, 0), f"{place}: {message}"
        severity = lsp.DiagnosticSeverity.Error if fatal else lsp.DiagnosticSeverity.Warning
        return lsp.Diagnostic(self.range_of(place), message, severity, problem.kind, source="neurules")


server = RuleServer()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def changed(params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams) -> None:
    server.documents.clear()  # any of them may include this one
    server.edits += 1
    task = asyncio.ensure_future(_check_all(server.edits, params.text_document.uri))
    _checks.add(task)
    task.add_done_callback(_checks.discard)


_checks: set[asyncio.Task[None]] = set()


def problems_in(document: Document) -> tuple[list[Problem], bool]:
    """The faults, and whether they stop the file from loading."""
    try:
        return find_faults(System(checked(document.parsed), open_model)), False
    except RuleFileError as error:
        return list(error.problems), True


async def _check_all(edit: int, first: str) -> None:
    await asyncio.sleep(PAUSE)
    for uri in sorted(server.workspace.text_documents, key=lambda uri: uri != first):
        if server.edits != edit or uri not in server.workspace.text_documents:
            return
        document = server.document(uri)
        problems, fatal = await asyncio.to_thread(problems_in, document)
        if server.edits == edit:
            own = [p for p in problems if fatal or p.place.source is document.source or not document.is_part]
            diagnostics = [server.diagnostic(document, problem, fatal) for problem in own]
            server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))
    changed(params)  # type: ignore[arg-type]


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    document, offset = server.at(params.text_document.uri, params.position)
    start, completions = document.completions(offset)
    typed = server.range_of(Place(document.source, start, offset))
    return [
        lsp.CompletionItem(
            text,
            kind=_KINDS[kind],
            detail=detail,
            sort_text=f"{rank:06}",
            text_edit=lsp.TextEdit(typed, text),
        )
        for rank, (text, kind, detail) in enumerate(completions)
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    document, mention = server.mention(params.text_document.uri, params.position)
    if not mention or not (text := document.hover(mention)):
        return None
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text), server.range_of(mention.place))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    document, mention = server.mention(params.text_document.uri, params.position)
    place = mention and document.definition(mention)
    return server.location_of(place) if place else None


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    document, mention = server.mention(params.text_document.uri, params.position)
    places = server.uses(list(server.sharing(document, mention)), mention) if mention else []
    return list(map(server.location_of, places))


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    document, mention = server.mention(params.text_document.uri, params.position)
    if mention is None:
        return None
    new = unquoted(params.new_name) if re.fullmatch(STRING, params.new_name) else params.new_name.strip()
    new, documents = composed(new), list(server.sharing(document, mention))
    for one in documents:
        if refusal := _refusal(one, mention, new):
            raise JsonRpcException(refusal, REQUEST_FAILED)
    changes: dict[str, list[lsp.TextEdit]] = {}
    spelled = spell_name(new) if mention.value is None else spell_value(new, in_table=True)
    for place in server.uses(documents, mention):
        location, (source, start, end) = server.location_of(place), place
        # Inside a text or a name like `person.2.age`, it is only a part.
        is_part = source.text[start - 1 : start] in ("{", ".") or source.text[end : end + 1] == "."
        if is_part and not is_name(new):
            raise JsonRpcException(f"'{new}' needs quotes, which cannot stand at {place}.", REQUEST_FAILED)
        changes.setdefault(location.uri, []).append(lsp.TextEdit(location.range, new if is_part else spelled))
    return lsp.WorkspaceEdit(changes=dict(changes))


def _refusal(document: Document, mention: Mention, new: str) -> str:
    """Why a rename would change what a file means."""
    name, value = mention.variable, mention.value
    declared = document.declared.get(name)
    listed = getattr(getattr(declared, "type", None), "values", ())
    if document.parsed.problems:
        return (
            f"Mend the syntax error at {document.parsed.problems[0].place} first, or the rename may miss it."
        )
    if declared is None or (value is not None and value not in listed):
        return "Only a declared name, or a value listed in a declaration, can be renamed."
    if isinstance(declared, Definition):
        is_free = is_name(new) and new + CALL not in document.declared and new not in BUILT_IN
        return "" if is_free else f"'{new}' cannot be the name of this function."
    parameters = (name for definition in document.base.all(Definition) for name in definition.parameters)
    texts = (text for statement in document.base.statements for text in statement.quoted_names)
    if not new or new in ({*map(short, document.declared), *parameters, *texts} if value is None else listed):
        return f"'{new}' is taken already."
    models = (rule for rule in document.base.rules if isinstance(rule, ModelRule))
    if value is not None and any(name in (model.variable, *model.inputs) for model in models):
        return f"A fitted model knows this value as '{value}'. Rename it in the table, and learn again."
    return ""


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    source = server.source(params.text_document.uri)
    try:
        text = format_source(source)
    except NeurulesError:  # the diagnostics already say why
        return None
    return [lsp.TextEdit(server.range_of(Place(source, 0, len(source.text))), text)] * (text != source.text)
