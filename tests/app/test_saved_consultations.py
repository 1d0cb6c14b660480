import datetime
import json
import os
import random
import shutil
from pathlib import Path

import pytest

import neurules
from neurules.consulting import FileHost
from neurules.kb.errors import FileError
from neurules.reports import as_markdown
from neurules.saving import LARGEST_FILE, Store

SAMPLE = Path(__file__).parent / "saved" / "version-1.json"  # never regenerate it: users have such files
RULES = SAMPLE.with_suffix(".rules").read_text("utf-8")


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(SAMPLE, tmp_path))


def resumed(file, rules=RULES):
    host = FileHost(neurules.loads(rules), Path("case.rules"), Path("case.rules"))
    host.resume(file)
    return host


def resume(file, rules=RULES):
    return resumed(file, rules).talk


def test_a_file_of_version_1_opens_whole(file):
    talk = resume(file)
    assert list(talk.answers.items()) == [
        ("site", "clinic"),
        ("town", "Tromsø"),
        ("dose", 120.5),
        ("age", 70),
        ("smoker", False),
        ("onset", datetime.date(2026, 2, 1)),
        ("symptom", {"cough": True, "fever": False, "rash": None}),
        ("weight", None),
    ]
    assert (talk.today, talk.result["advice"]) == (datetime.date(2026, 3, 1), "admit")
    assert talk.system.checksum == Store(file).read().checksum
    assert [talk.undo(), talk.undo()] == ["weight", "symptom"]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_file_is_for_its_owner_alone(file):
    resumed(file).save()
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_opens(file, encoding):
    before = resume(file).answers
    text = json.dumps(json.loads(file.read_text()), indent=2, ensure_ascii=False)
    file.write_text(text, encoding, newline="\r\n")
    assert resume(file).answers == before


def test_changed_rules_are_noticed_and_used(file):
    talk = resume(file, RULES.replace("age > 60", "age > 80"))
    assert (talk.saved().checksum in file.read_text(), talk.result["advice"]) == (False, "home")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mg"', '"g"', "'dose' was answered as 'number' in mg, and is now 'number' in g"),
        ("0..500", "0..110", "'dose' cannot be 120.5"),
        ("clinic", "surgery", "'site' cannot be 'clinic'"),
        ("smoker", "smokes", "'smoker' is not an input. Did you mean 'smokes'"),
        (", rash", "", "'symptom' cannot be 'rash'"),
    ],
)
def test_an_answer_that_no_longer_fits_is_named_and_the_file_is_kept(file, old, new, message):
    with pytest.raises(FileError, match=f"(?s)saved with other rules.*{message}"):
        resume(file, RULES.replace(old, new))
    assert file.read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1, column 1"),
        (b"[1]", "not a saved consultation"),
        (b"[" * 100_000, "nested too deep"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        (SAMPLE.read_bytes().replace(b'"version": 1', b'"version": 3'), "format version 3"),
        (SAMPLE.read_bytes().replace(b"120.5", b"NaN"), "answer for 'dose'"),
        (b" " * (LARGEST_FILE + 1), "larger than 8 MB"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(file, content, message):
    file.write_bytes(content)
    with pytest.raises(FileError, match=message):
        resume(file)


def test_any_damage_gives_an_error_or_a_consultation_that_works(file):
    chance, system, original = random.Random(0), neurules.loads(RULES), SAMPLE.read_bytes()
    odd = [
        None,
        True,
        -1,
        1e308,
        10**400,
        "",
        "\ud800",
        "today",
        "0001-01-01",
        [],
        [[]],
        {},
        {"cough": "x"},
        {"": 1},
    ]
    outcomes = set()
    for trial in range(int(os.environ.get("NEURULES_FUZZ_ROUNDS", "600"))):
        if trial % 2:
            start = chance.randrange(len(original))
            content = (
                original[:start]
                + chance.randbytes(chance.randrange(3))
                + original[start + chance.randrange(9) :]
            )
        else:
            document = json.loads(original)
            holder = chance.choice([document, *document["answers"]])
            holder[chance.choice([*holder, "value", "value"])] = chance.choice(odd)
            content = json.dumps(document).encode()
        file.write_bytes(content)
        try:
            talk = resume(file)
        except FileError as error:
            assert file.name in str(error)
            outcomes.add("refused")
        else:
            assert talk.result == system.infer(talk.answers, today=talk.today)
            assert trial % 10 or as_markdown(talk, "case.rules").encode()
            outcomes.add("opened")
    assert outcomes == {"refused", "opened"}
