"""A real client talks to `neurules lsp` over standard input and output."""

import asyncio
import sys

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

from neurules.kb.editing import Document
from neurules.kb.errors import Source
from neurules.kb.loading import read_source
from neurules.lsp.server import problems_in

COMMON = 'input colour: one of red, green\n    ask "Which?"\n'
MAIN = """include "common.rules"
output go: yes/no default no
"\U0001f6a6": if colour is green then go is yes
table t: colour gives go else when red then no
"""
OTHER = 'include "common.rules" output stop: yes/no if colour is red then stop is yes'
FAR = OTHER.replace("common", "../first/common")


def edited(text, edits):
    lines = [line.encode("utf-16-le") for line in text.split("\n")]
    for edit in sorted(edits, key=lambda edit: -edit.range.start.character):
        start, end = edit.range.start, edit.range.end
        line = lines[start.line]
        lines[start.line] = (
            line[: 2 * start.character] + edit.new_text.encode("utf-16-le") + line[2 * end.character :]
        )
    return "\n".join(line.decode("utf-16-le") for line in lines)


async def converse(folder):
    files = {"common.rules": COMMON, "main.rules": MAIN, "other.rules": OTHER}
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    uri, published = (folder / "main.rules").as_uri(), asyncio.Queue()
    document = lsp.TextDocumentIdentifier(uri)
    client = LanguageClient("test", "1")
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
        lambda params: published.put_nowait(params.diagnostics)
    )
    await client.start_io(sys.executable, "-m", "neurules", "lsp")

    async def retype(text):
        change = [lsp.TextDocumentContentChangeWholeDocument(text)]
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(lsp.VersionedTextDocumentIdentifier(2, uri), change)
        )
        return await published.get()

    async def offered(text):
        await retype(MAIN + text)
        items = await client.text_document_completion_async(
            lsp.CompletionParams(document, lsp.Position(4, len(text)))
        )
        return [item.label for item in items]

    async def rename(position, name):
        changes = (
            await client.text_document_rename_async(lsp.RenameParams(document, position, name))
        ).changes
        return {name: edited(text, changes.get((folder / name).as_uri(), ())) for name, text in files.items()}

    try:
        await client.initialize_async(
            lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=folder.as_uri())
        )
        client.text_document_did_open(
            lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "neurules", 1, MAIN))
        )
        assert not await published.get()

        colour, green = lsp.Position(2, 11), lsp.Position(2, 21)
        hover = await client.text_document_hover_async(lsp.HoverParams(document, colour))
        assert hover.contents.value == COMMON.strip()
        place = await client.text_document_definition_async(lsp.DefinitionParams(document, green))
        assert (place.uri, place.range.start) == ((folder / "common.rules").as_uri(), lsp.Position(0, 26))
        assert await rename(colour, "the light") == {
            n: t.replace("colour", '"the light"') for n, t in files.items()
        }
        assert await rename(lsp.Position(3, 36), "amber") == {
            n: t.replace("red", "amber") for n, t in files.items()
        }
        with pytest.raises(JsonRpcException, match="taken already"):
            await rename(colour, "go")

        (error,) = await retype(MAIN.replace("is green", "is gren"))
        assert (error.severity, error.range) == (1, lsp.Range(lsp.Position(2, 19), lsp.Position(2, 23)))
        assert "Did you mean 'green'?" in error.message
        warnings = await retype(MAIN.replace(" default no", "").replace("when red", "when green"))
        assert any(w.severity == 2 and "For example: colour is red" in w.message for w in warnings)

        assert (await offered("if col"))[:2] == ["colour", "go"]
        assert await offered("if go is yes and colour is g") == ["red", "green", "unknown"]
        assert (await offered("table u: go, colour gives go when yes, "))[:2] == ["red", "green"]

        await retype("output   go:yes/no # soon")
        (edit,) = await client.text_document_formatting_async(
            lsp.DocumentFormattingParams(document, lsp.FormattingOptions(4, True))
        )
        assert edit.new_text == "output go: yes/no  # soon\n"
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


def test_an_editor_gets_diagnostics_completion_hover_definition_rename_and_formatting(tmp_path):
    asyncio.run(asyncio.wait_for(converse(tmp_path), 60))


async def rename_across(folder):
    first, second = folder / "first", folder / "second"
    for path, text in {first / "common.rules": COMMON, second / "far.rules": FAR}.items():
        path.parent.mkdir()
        path.write_text(text, "utf-8")
    main, unsaved, client = first / "main.rules", first / "new.rules", LanguageClient("test", "1")
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: None)
    await client.start_io(sys.executable, "-m", "neurules", "lsp")
    try:
        folders = [lsp.WorkspaceFolder(path.as_uri(), path.name) for path in (first, second)]
        await client.initialize_async(
            lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=first.as_uri(), workspace_folders=folders)
        )
        for path, text in {main: MAIN, unsaved: OTHER}.items():
            item = lsp.TextDocumentItem(path.as_uri(), "neurules", 1, text)
            client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        document, colour = lsp.TextDocumentIdentifier(main.as_uri()), lsp.Position(2, 11)
        await client.text_document_hover_async(lsp.HoverParams(document, colour))
        (first / "common.rules").write_text("# Pulled since.\n  " + COMMON)
        changes = (await client.text_document_rename_async(lsp.RenameParams(document, colour, "hue"))).changes
        texts = {
            first / "common.rules": "# Pulled since.\n  " + COMMON,
            second / "far.rules": FAR,
            unsaved: OTHER,
        }
        for path, text in texts.items():
            assert edited(text, changes[path.as_uri()]) == text.replace("colour", "hue")
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


def test_rename_sees_changes_on_disk_every_workspace_folder_and_unsaved_files(tmp_path):
    asyncio.run(asyncio.wait_for(rename_across(tmp_path), 60))


def test_an_authors_function_is_found_shown_and_offered(tmp_path):
    text = 'input x: text\nfunction twice(x) = x + x\nlet a = twice(x) + "y"\nlet b = '
    document = Document(Source(str(tmp_path / "main.rules"), text), read_source)
    call = document.mention_at(text.index("twice(x) +"))
    assert document.hover(call) == "function twice(x) = x + x"
    assert document.definition(call).line == 2
    assert [place.line for place in document.uses(call.variable, None)] == [2, 3]
    assert [place.line for place in document.uses("x", None)] == [1, 3]
    assert {"twice(", "add-days("} <= {found.text for found in document.completions(len(text))[1]}


def test_an_included_fragment_is_checked_as_a_part_of_the_whole(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.rules").write_text(
        'input x: number output y: yes/no default no include "parts/a.rules"'
    )
    (file := tmp_path / "parts" / "a.rules").write_text("")
    for text, messages in (
        ("if x > 1 then y is yes", []),
        ("if z > 1 then y is yes", ["'z' is not declared"]),
    ):
        problems, _ = problems_in(Document(Source(str(file), text), read_source))
        assert [problem.message.partition(".")[0] for problem in problems] == messages
