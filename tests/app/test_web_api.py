import html
import json
import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import validate

import neurules
from neurules.bundled import examples
from neurules.web import create_app, limits
from neurules.web.reloading import Reloading
from tests.random_bases import TODAY, made_from
from tests.screens import CLINIC

FOOD = neurules.load(examples()["food-help"])


def client_of(system, **options):
    return TestClient(create_app(neurules.loads(system) if isinstance(system, str) else system, **options))


def as_json(value):
    return json.loads(json.dumps(value, default=lambda v: sorted(v) if isinstance(v, frozenset) else str(v)))


def test_the_api_gives_what_infer_gives_on_random_bases():
    for base in map(made_from, range(24)):
        system, cases = neurules.loads(base.text), [base.case(0.1 * (n % 3)) for n in range(6)]
        with client_of(system) as client:
            asked = {"today": str(TODAY), "explain": len(base.text) % 4 == 0}
            batch = client.post("/api/batch", json={"cases": as_json(cases), **asked}).json()["results"]
            for case, in_batch in zip(cases, batch, strict=True):
                result = system.infer(case, today=TODAY)
                assert client.post("/api/infer", json={"facts": as_json(case), **asked}).json() == in_batch
                got = {name: [one["value"], one["status"]] for name, one in in_batch["outputs"].items()}
                assert got == as_json({name: [result[name], result.status(name)] for name in result.names})
                assert (in_batch["missing"], in_batch["checksum"]) == (result.missing, system.checksum)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["age", "cough", ""]), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("system", [FOOD, neurules.loads(CLINIC)], ids=["food", "clinic"])
def test_no_request_from_the_schema_or_beside_it_is_a_server_error(system):
    with client_of(system) as client:
        document = client.get("/openapi.json").json()
        shared, names = {"components": document["components"]}, [*system.inputs, "person.1.age", "today"]
        routes = {
            path: (
                item["post"]["requestBody"]["content"]["application/json"]["schema"],
                item["post"]["responses"],
            )
            for path, item in document["paths"].items()
        }
        bodies = {path: from_schema(schema | shared) for path, (schema, _) in routes.items()}
        facts, statuses = st.dictionaries(st.sampled_from(names), JUNK, max_size=2), set()

        @settings(
            max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
        )
        @given(st.data())
        def ask(data):
            schema, responses = routes[path := data.draw(st.sampled_from(list(routes)))]
            subject = next(iter(schema["properties"]))
            junk = facts.map(lambda own: {subject: [own] if subject == "cases" else own})
            reply = client.post(path, content=json.dumps(data.draw(bodies[path] | junk)))
            statuses.add(reply.status_code)
            validate(
                reply.json(),
                responses[str(reply.status_code)]["content"]["application/json"]["schema"] | shared,
            )

        ask()
    assert statuses == {200, 422}


def test_every_bad_field_is_named():
    client = client_of(CLINIC)
    reply = client.post("/api/infer", json={"facts": {"site": "wrd", "dose": -1}})
    assert (reply.status_code, [one["field"] for one in reply.json()["errors"]]) == (422, ["site", "dose"])
    reply = client.post("/api/batch", json={"cases": [{}, {"dose": "x"}, 3]})
    assert {one["field"] for one in reply.json()["errors"]} == {"cases.1.dose", "cases.2"}
    for body in (b"", b"[]", b"{}", b'{"fact": {}}', b"[" * 99_999, b'{"facts": {}, "today": "x"}', b"\xff"):
        assert client.post("/api/infer", content=body).status_code == 422


def test_next_leads_through_an_interview_and_null_is_dont_know():
    client, answers = client_of(CLINIC), {}
    for name, said in (
        ("site", "clinic"),
        ("dose", None),
        ("symptom", {"cough": None, "fever": False, "rash": False}),
    ):
        view = client.post("/api/next", json={"answers": answers, "explain": True}).json()
        assert (view["question"]["variable"], bool(view["question"]["why"]["children"])) == (name, True)
        answers[name] = said
    view = client.post("/api/next", json={"answers": answers, "checksum": "other"}).json()
    assert (view["finished"], view["rules_changed"], view["outputs"][0]["value"]) == (True, True, "home")


def test_explanations_do_not_say_where_the_rules_are_kept():
    reply = client_of(FOOD).post("/api/infer", json={"facts": {"savings": 9000}, "explain": True})
    assert '"food-help.rules"' in reply.text
    assert str(examples()["food-help"].parent) not in reply.text


def test_past_a_limit_comes_a_refusal():
    client = client_of(FOOD)
    assert client.post("/api/infer", content=b" " * (limits.LARGEST_BODY + 1)).status_code == 413
    assert client.post("/", content=iter([b"x" * limits.LARGEST_BODY, b"x"])).status_code == 413
    assert client.post("/api/batch", json={"cases": [{}] * (limits.MOST_CASES + 1)}).status_code == 413
    assert client.post("/api/batch", json={"cases": [{"person": 1000}] * 101}).status_code == 413
    for size in (1001, "5000", 1e5, [{}] * 1001):
        assert client.post("/api/infer", json={"facts": {"person": size}}).status_code == 422
        assert client.post("/api/next", json={"answers": {"person": size}}).status_code == 422


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8000", 200), ("[::1]:80", 200), ("Rules.example", 200), ("other.example", 400), ("", 400)],
)
def test_the_host_header_is_checked(host, status):
    reply = client_of(CLINIC, hosts=["rules.example"]).get("/", headers={"host": host})
    assert reply.status_code == status
    assert "default-src 'none'" in reply.headers["content-security-policy"]


def press(client, page, action, **fields):
    state = re.search(r'name="state" value="([^"]*)"', page)
    data = {"state": html.unescape(state[1]) if state else "", "action": action, **fields}
    return client.post("/", data=data).text


def test_text_stays_text_and_a_damaged_form_is_explained():
    client = client_of('title "<b>T"\ninput a: text ask "<i>Q"\noutput let b = a + "<u>"')
    page = press(client, press(client, "", "go"), "answer a", value='"><script>')
    assert "&#34;&gt;&lt;script&gt;&lt;u&gt;" in page
    assert not re.search(
        "<(b|i|u|script)>", page + press(client, page, "report") + press(client, page, "change a")
    )
    assert "\\<script\\>" in press(client, page, "download")
    for action in ("change z", "add a", "remove a x", "answer", "remove"):
        assert "There is a problem" in press(client, page, action)
    assert "cannot be read" in client.post("/", data={"state": "{", "action": "go"}).text


def test_a_reload_takes_good_rules_and_an_interview_says_that_they_changed(tmp_path, capsys):
    (file := Path(tmp_path, "a.rules")).write_text(CLINIC)
    rules = Reloading(file)
    client = TestClient(create_app(rules))
    page = press(client, press(client, "", "go"), "answer site", value="back")
    file.write_text(CLINIC + "if")
    rules.look()
    assert "The rules stay as they were" in capsys.readouterr().err
    assert "have changed" not in press(client, page, "go")
    file.write_text(CLINIC.replace(", back", ""))
    rules.look()
    page = press(client, page, "answer dose", value="5")
    assert "The rules have changed since you began" in page
    assert "Where is the patient?" in page
