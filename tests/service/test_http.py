import contextlib
import http.server
import io
import json
import socket
import subprocess
import sys
import threading
import time
from urllib.parse import quote, urlencode

import jsonschema
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from service_harness import PREFIX, in_thread
from typer.testing import CliRunner

import cbgym
from cbgym.agents import LinUCB
from cbgym.cli import app
from cbgym.service import server
from cbgym.service.http import connections
from cbgym.service.models import to_bytes

KEY = "open-sesame"
REQUEST = {
    "contextFeatures": [{"plan": "pro"}, {"hour": 3}],
    "actions": [{"id": arm, "features": [{"hot": True}]} for arm in ("tea", "coffee", "milk")],
}
EVENT = "a/b c?é%2F/reward"
ONE_STORE = pytest.mark.parametrize("store", ["sqlite"])


def test_the_cognitive_services_client(service, settle, path):
    from azure.cognitiveservices.personalizer import PersonalizerClient, models
    from msrest.authentication import CognitiveServicesCredentials

    with in_thread(service, KEY) as link:
        client = PersonalizerClient(
            f"http://127.0.0.1:{link.port}", CognitiveServicesCredentials(KEY)
        )
        client.config.proxies.use_env_settings = False
        actions = [models.RankableAction(**action) for action in REQUEST["actions"]]
        request = models.RankRequest(
            actions=actions, excluded_actions=["tea"], event_id=EVENT, defer_activation=True
        )
        answer = client.rank(request)
        client.events.reward(EVENT, 0.5)
        client.events.activate(EVENT)
        with pytest.raises(models.ErrorResponseException, match="offered twice"):
            client.rank(models.RankRequest(actions=actions * 2))
    assert (answer.event_id, answer.ranking[0].id) == (EVENT, answer.reward_action_id)
    assert {a.id: a.probability for a in answer.ranking} == {"coffee": 0.5, "milk": 0.5, "tea": 0}
    assert (settle(service)["updates"], cbgym.read_log(path).rewards.tolist()) == (1, [0.5])


def test_the_azure_ai_client(service, settle, path):
    from azure.ai.personalizer import PersonalizerClient
    from azure.core.credentials import AzureKeyCredential
    from azure.core.exceptions import ClientAuthenticationError

    with in_thread(service, KEY) as link:
        client, stranger = (
            PersonalizerClient(
                f"http://127.0.0.1:{link.port}", AzureKeyCredential(key), use_env_settings=False
            )
            for key in (KEY, KEY[:-1])
        )
        for named in ({}, {"eventId": EVENT}):
            answer = client.rank(REQUEST | named | {"deferActivation": True})
            client.reward(answer["eventId"], {"value": 2})
            client.activate(answer["eventId"])
        with pytest.raises(ClientAuthenticationError):
            stranger.rank(REQUEST)
    assert answer["eventId"] == EVENT
    assert (settle(service)["updates"], cbgym.read_log(path).rewards.tolist()) == (2, [2, 2])


def test_outcomes_and_refusals(client, service):
    first = client.rank(REQUEST | {"eventId": "e"})
    assert client.rank(REQUEST | {"eventId": "e", "trace": None})[:2] == (201, first.body)
    outcomes = [client.reward(id, 1).headers["Cbgym-Outcome"] for id in "eex"]
    assert outcomes == ["accepted", "repeated", "early"]
    for body, status, cause in [
        ({"actions": [{"id": "a"}], "eventId": "e"}, 409, "already used"),
        (b"", 400, "not JSON"),
        (b'{"actions": [{"id": "a", "features": [{"x": NaN}]}]}', 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        ([], 400, "JSON object"),
        ({"actions": ["a"]}, 400, 'a text "id"'),
        ({"actions": []}, 400, "is empty"),
        ({"actions": [{"id": "a", "Features": [{"x": 1}]}]}, 400, 'spelled "features"'),
        ({"actions": [{"id": "a", "price": 3}]}, 400, "'price' is not a field"),
        (REQUEST | {"slots": [{"id": "top"}]}, 400, "/multislot/rank"),
        (REQUEST | {"user": "u1"}, 400, "'user' is not a field"),
        (REQUEST | {"excludedActions": ["tea", "coffee", "milk"]}, 400, "leaves no action"),
        (REQUEST | {"excluded_actions": ["tea"]}, 400, 'spelled "excludedActions"'),
        ({"actions": [{"id": "a"}], "context": {"x": 1}}, 400, 'spelled "contextFeatures"'),
        (REQUEST | {"deferActivation": "no"}, 400, "true or false"),
        (REQUEST | {"contextFeatures": [{"a": json.loads("[" * 40 + "]" * 40)}]}, 400, "nested"),
        (iter([b" " * (1 << 19)] * 3), 413, "1 MiB"),  # in chunks, with no length given
    ]:
        reply = client.rank(body)
        assert (reply.status, cause in reply.body["error"]["message"]) == (status, True), reply
    assert [client.reward("e", value).status for value in ("1", True, None, 1e300)] == [400] * 4
    assert client.send("GET", f"{PREFIX}/rank").status == 405
    assert client.send("GET", "/nothing").body["error"]["code"] == "ResourceNotFound"
    assert client.send("POST", f"{PREFIX}/rank", **{"Content-Length": str(1 << 40)}).status == 413
    client.close()  # the server still waits for that body
    for path, body, code in [
        (f"{PREFIX}/rank", {}, "InvalidRankRequest"),
        (f"{PREFIX}/rank", iter([b" " * (1 << 19)] * 3), "PayloadSizeExceeded"),
        (f"{PREFIX}/events/e/reward", {"value": 1, "actionId": "tea"}, "InvalidRewardRequest"),
        (f"{PREFIX}/events/e/activate", {"value": 1}, "InvalidEventIdToActivate"),
        ("/model/freeze?froze=false", None, "BadRequest"),
        ("/model/freeze", {"frozen": False}, "BadRequest"),
    ]:
        assert client.send("POST", path, body).body["error"]["code"] == code
    assert (service.status()["decisions"], service.status()["version"]) == (1, 1)
    for version in ("v1.1-preview.1", "v1.1-preview.3"):
        assert client.send("POST", f"/personalizer/{version}/rank", REQUEST).status == 201


def test_the_ranking_follows_the_agents_scores(client, service):
    agent = LinUCB(Box(0, 1, (1,)), Discrete(10), alpha=0)
    for arm in range(10):
        agent.update([1], arm, arm / 10)
    service.deploy(agent, features=["x"])
    request = {"contextFeatures": [{"x": 1}], "actions": [{"id": str(arm)} for arm in range(10)]}
    for _ in range(20):
        answer = client.rank(request).body
        first, *rest = (int(arm["id"]) for arm in answer["ranking"])
        assert rest == [arm for arm in range(9, -1, -1) if arm != first]
    assert client.rank(request | {"eventId": answer["eventId"]}).body == answer


@ONE_STORE
def test_stalled_connections_are_closed_and_slow_uploads_are_not(client, monkeypatch):
    monkeypatch.setattr(connections, "CHECK_EVERY", 0.25)
    head = f"POST {PREFIX}/rank HTTP/1.1\r\nHost: localhost\r\n".encode()
    starts = [b"", head, head + b"Content-Length: 50\r\n\r\n{", head + b"\r\n"]
    links = [socket.create_connection(("127.0.0.1", client.port), 60) for _ in starts]
    for link, start in zip(links, starts, strict=True):
        link.sendall(start)
    assert links[-1].recv(12) == b"HTTP/1.1 400"
    links[-1].sendall(head)
    body = json.dumps(REQUEST).encode()

    def slowly():
        for _ in range(20):
            time.sleep(0.05)
            yield b" " * 5000
        yield body

    assert client.rank(slowly()).status == 201
    for link in links:
        with link, contextlib.suppress(ConnectionResetError):
            while link.recv(4096):  # it would time out if the server kept the connection
                pass


@ONE_STORE
def test_only_the_admin_key_changes_the_model_or_erases(service):
    with in_thread(service, KEY, "admin") as client:
        for path, methods in client.send("GET", "/openapi.json").body["paths"].items():
            is_guarded = path.startswith(("/model", "/catalogue", "/forget"))
            for method in map(str.upper, methods):
                reply = client.send(method, path, **{"Ocp-Apim-Subscription-Key": KEY})
                assert (reply.status == 403) == is_guarded, path
                assert service.status()["version"] == 1
        assert client.send("POST", "/model/freeze", Authorization="Bearer admin").status == 200
        assert client.send("GET", "/metrics", Authorization=f"Bearer {KEY}").status == 200
    with in_thread(service, None, "admin") as client:
        assert (client.rank(REQUEST).status, client.send("GET", "/model").status) == (201, 403)


def test_models_are_changed_while_serving(client):
    agent = LinUCB(Box(0, 9, (1,)), Discrete(2), alpha=0)
    agent.update([3], 1, 1.0)
    assert client.rank(REQUEST).status == 201
    assert client.send("PUT", "/model", to_bytes(agent)).status == 400
    assert client.send("PUT", "/model", b"junk").status == 400
    reply = client.send("PUT", "/model?arm=tea&arm=milk&feature=hour", to_bytes(agent))
    assert reply.body == {"version": 2}
    chances = {arm["id"]: arm["probability"] for arm in client.rank(REQUEST).body["ranking"]}
    assert chances == pytest.approx({"milk": 0.95 + 0.05 / 3, "tea": 0.05 / 3, "coffee": 0.05 / 3})
    assert cbgym.load_agent(io.BytesIO(client.send("GET", "/model").body)).arms == ("tea", "milk")
    assert client.send("POST", "/model/freeze").body == {"version": 3}
    assert client.send("GET", "/status").body["frozen"]
    assert client.send("POST", "/model/rollback?version=1").body == {"version": 4}
    assert client.send("GET", "/status").body["agent"] == "Bandit"


@ONE_STORE
def test_no_parameter_or_body_is_ignored(client, service):
    service.add_arms(["tea"])
    service.freeze()
    for request in [
        ("GET", "/model?version=1"),
        ("GET", "/catalogue?arm=coffee"),
        ("PUT", "/catalogue", {"actions": None}),
        ("POST", "/model/rollback", iter([b'{"checkpoint": 9}'])),  # in chunks, of no stated length
        ("POST", "/model/rollback?version=9&version=1"),
        ("POST", f"{PREFIX}/rank?deferActivation=true", {}),
        ("POST", f"{PREFIX}/events/e/reward?api-version=1&slotId=top", {"value": 1}),
    ]:
        assert client.send(*request).status == 400, request
    status = service.status()
    assert (status["version"], status["registered_arms"], status["decisions"]) == (2, 1, 0)


def test_with_no_key_only_local_programs_are_served(client):
    def status(**headers):
        return client.send("POST", f"{PREFIX}/rank", REQUEST, **headers).status

    assert status(**{"Ocp-Apim-Subscription-Key": "anything"}) == 201
    assert status(Host="localhost:1") == status(Host="[::1]:1") == 201
    assert status(Origin="null") == status(Origin="http://127.0.0.1:1") == 403
    for name in ("shop.example", "127.0.0.1.example:80", "localhost.example"):  # header text only
        assert status(Host=name, Origin=f"http://{name}") == 403
        assert client.send("GET", "/model", Host=name).status == 403


@ONE_STORE
def test_a_key_guards_all_except_health_and_the_pages(service, capfd):
    with in_thread(service, KEY) as client:
        for path, methods in client.send("GET", "/openapi.json").body["paths"].items():
            for method in methods:
                for header in ({}, {"Ocp-Apim-Subscription-Key": f"{KEY}é"}):
                    reply = client.send(method.upper(), path, **header)
                    assert reply.status == (200 if path in ("/health", "/dashboard") else 401)
                    assert KEY not in str(reply.body)
        assert client.send("GET", "/status", **{"Ocp-Apim-Subscription-Key": KEY}).status == 200
    assert KEY not in str(capfd.readouterr())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "shop.example", "127.0.0.1.example"])
@ONE_STORE
def test_another_address_needs_a_key(host, path, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *_: pytest.fail("it would have listened"))
    done = CliRunner().invoke(app, ["serve", str(path), "--host", host], env={"CBGYM_API_KEY": ""})
    assert "set CBGYM_API_KEY" in str(done.exception)
    assert not path.exists()
    server.check_access(host, KEY)


@ONE_STORE
def test_a_missing_extra_names_its_command(path):
    program = "import sys; sys.modules['uvicorn'] = None; from cbgym.cli import main; main()"
    command = [sys.executable, "-c", program, "serve", path]
    assert 'pip install ".[serve]"' in subprocess.run(command, capture_output=True).stderr.decode()


@pytest.mark.parametrize("store", ["postgres"])  # it refuses more than SQLite does
def test_requests_made_from_the_spec_never_get_a_500(client, service, settle):
    spec = client.send("GET", "/openapi.json").body
    anything = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
        max_leaves=5,
    )

    def spoil(body, key, value):
        return body | {[*sorted(body), "other"][key % (len(body) + 1)]: value}

    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {})
            bodies = st.binary() if content else st.none()
            if "application/json" in content:
                valid = from_schema(content["application/json"]["schema"])
                bodies = valid | st.builds(spoil, valid, st.integers(0, 9), anything)
            parameters = {
                p["name"]: from_schema(p["schema"]) | st.text(max_size=3)
                for p in operation.get("parameters", [])
            }

            def check(route, body, values):
                method, path, responses = route
                path = path.replace("{eventId}", quote(values.pop("eventId", ""), safe=""))
                query = urlencode({k: v for k, v in values.items() if v is not None}, doseq=True)
                reply = client.send(method.upper(), f"{path}?{query}", body)
                assert reply.status < 500
                described = responses["4XX" if reply.status >= 400 else str(reply.status)]
                if schema := described.get("content", {}).get("application/json"):
                    jsonschema.validate(reply.body, schema["schema"])

            route = st.just((method, path, operation["responses"]))
            count = 10 if PREFIX in path else 4
            few = settings(
                max_examples=count, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
            )
            few(given(route, bodies, st.fixed_dictionaries(parameters))(check))()
    assert client.rank(REQUEST).status == 201
    assert settle(service)["joined"] > 0


class Blank(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


@ONE_STORE
def test_in_a_browser_the_api_page_works_and_another_page_cannot_post(client, service, browser):

    address, asked = f"http://127.0.0.1:{client.port}", []
    post = (
        "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).then(r => r.status)"
    )
    arguments = [f"{address}{PREFIX}/rank", json.dumps(REQUEST)]

    def local_only(route):
        asked.append(route.request.url)
        route.continue_() if asked[-1].startswith("http://127.0.0.1:") else route.abort()

    with contextlib.ExitStack() as stack:
        other = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank))
        threading.Thread(target=other.serve_forever).start()
        stack.callback(other.shutdown)
        page = stack.enter_context(browser.new_page())
        page.set_default_timeout(120_000)
        page.route("**/*", local_only)
        page.goto(f"{address}/docs")
        page.get_by_text("/model/rollback").wait_for()
        assert all(url.startswith(address) for url in asked)
        assert page.evaluate(post, arguments) == 201
        page.goto(f"http://127.0.0.1:{other.server_port}")
        page.evaluate(post, arguments)
    assert service.status()["decisions"] == 1
