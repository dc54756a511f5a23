"""The OpenAPI document and docs/reference/api.md say what the server does."""

import re
import warnings
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from langsmith import APIStatusError
from langsmith.utils import LangSmithError
from requests import HTTPError

from tests.api.tour import Tour
from tests.api.tour.stops import STOPS, new_id
from tests.loopback_jev import LoopbackJev
from tests.node import run_node
from tests.receivers import Receiver
from tests.servers import Server
from tracejudge.api.errors import OTLP_PATHS

MANUAL = (Path(__file__).parents[2] / "docs" / "reference" / "api.md").read_text()
PROBES = {"/healthz", "/readyz"}
# Fitting a correction takes an encoder and many labels. Its reply is that of its neighbours.
NEVER_SUCCEEDS = {"use_corrections"}


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("tour") / "data", TRACEJUDGE_SETTLE_SECONDS=0.1) as server:
        yield server
    assert not re.search("Traceback|Warning:", server.log.read_text())


@pytest.fixture(scope="module")
def document(own_server):
    return own_server.call("GET", "/openapi.json")


@pytest.fixture(scope="module")
def operations(document):
    return {
        (method.upper(), path): operation
        for path, by_method in document["paths"].items()
        for method, operation in by_method.items()
    }


@pytest.fixture(scope="module")
def tour(own_server, server):
    with LoopbackJev() as jev, Receiver() as receiver, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        tour = Tour(own_server, server, jev, receiver)
        for stop in STOPS:
            stop(tour)
    own_server.http.hooks["response"].clear()
    return tour


def operation_of(exchange, operations):
    matching = [
        (path.count("{"), operation)
        for (method, path), operation in operations.items()
        if method == exchange.method and re.fullmatch(re.sub("{.*?}", "[^/]+", path), exchange.path)
    ]
    assert matching, exchange
    return min(matching, key=lambda pair: pair[0])[1]


def test_every_route_is_described_in_full(operations):
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    for (method, path), operation in operations.items():
        where = f"{method} {path} needs a return type or a response_model"
        (status,) = (code for code in operation["responses"] if code < "300")
        in_path = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "path"}
        assert operation["summary"], where
        assert status == "204" or operation["responses"][status].get("content"), where
        assert in_path == set(re.findall("{(.*?)}", path)), where
        errors = {"401", "503"} | ({"400"} if path in OTLP_PATHS else {"404", "422"})
        assert path in PROBES or errors <= operation["responses"].keys()


def test_each_route_takes_the_roles_that_it_names(own_server, operations):
    """Of the roles that are let in, only GET is tried: the rest would change things."""
    for role in ("member", "reviewer", "ingest", None):
        key = role and own_server.call("POST", "/keys", {"name": role, "role": role})["key"]
        for (method, path), operation in operations.items():
            is_allowed = not operation["security"] or role in operation["x-roles"]
            if is_allowed and (method != "GET" or "attachment" in path):
                continue
            url = re.sub("{.*?}", new_id(), path)
            status = own_server.request(method, url, headers={"x-api-key": key}).status_code
            refusal = 403 if role else 401
            assert (status != refusal) == is_allowed, (role, method, path, status)


def test_every_route_was_called_and_replied_as_described(tour, document, operations):
    # Closed, so that a field which the document leaves out is a fault too.
    closed = {
        name: schema | {"additionalProperties": False} if "properties" in schema else schema
        for name, schema in document["components"]["schemas"].items()
    }
    faults, succeeded = set(), set()
    for exchange in tour.exchanges:
        operation = operation_of(exchange, operations)
        name, described = operation["operationId"], operation["responses"].get(str(exchange.status))
        assert described, exchange
        if exchange.status < 300:
            succeeded.add(name)
        if exchange.status != 204:
            schema = described["content"][exchange.media_type]["schema"]
        if exchange.media_type == "application/json":
            whole = schema | {"components": {"schemas": closed}}
            validator = Draft202012Validator(whole, format_checker=FormatChecker())
            for error in validator.iter_errors(exchange.reply):
                cause = best_match([error])
                faults.add(f"{name} {cause.json_path}: {cause.message[:200]}")

    assert not faults, "Update api/replies:\n" + "\n".join(sorted(faults))
    unseen = {operation["operationId"] for operation in operations.values()} - succeeded
    assert unseen == NEVER_SUCCEEDS, "Add a call to tests/api/tour/stops.py"


def listed_under(heading):
    """The calls in a table. A row's first cell may hold what their names begin with."""
    section = MANUAL.partition(f"### {heading}\n")[2].partition("\n#")[0]
    return {
        f"{first.strip('`')}.{name}" if first.startswith("`") else name
        for first, names in re.findall(r"^\| (.*?) \| (.*) \|$", section, re.MULTILINE)
        for name in re.findall(r"`([\w.]+)`", names)
    }


def test_the_manual_lists_the_calls_that_were_seen_to_work(tour):
    assert listed_under("`Client`") == tour.client_calls
    assert listed_under("`Langsmith`") == tour.api_calls


UNSUPPORTED = {
    "a prompt": lambda client, api: client.pull_prompt_commit("greeting"),
    "a prompt, or None": lambda client, api: client.get_prompt("greeting"),
    "an agent, or False": lambda client, api: client.agent_exists("helper"),
    "sharing": lambda client, api: client.share_run(new_id()),
    "another method": lambda client, api: client.create_presigned_feedback_token(new_id(), "k"),
    "a word for an id": lambda client, api: list(client.list_presigned_feedback_tokens(new_id())),
    "pairwise": lambda client, api: client.create_comparative_experiment(
        "pair", [new_id()], reference_dataset=new_id()
    ),
    "prices": lambda client, api: api.model_prices.list(),
    "a repo": lambda client, api: api.repos.retrieve("greeting", owner="-"),
    "a stream": lambda client, api: list(api.traces.streaming.query(project_id=new_id())),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", UNSUPPORTED.values(), ids=UNSUPPORTED)
def test_the_sdk_shows_that_a_call_is_not_supported_and_does_not_repeat_it(tour, call):
    before = len(tour.exchanges)

    with pytest.raises((LangSmithError, HTTPError, APIStatusError), match="does not support"):
        call(tour.client._target, tour.api._target)

    assert len([each for each in tour.exchanges[before:] if "settings" not in each.path]) == 1
    del tour.exchanges[before:]


def test_the_javascript_sdk_shows_it_too(own_server):
    printed = run_node("unsupported.js", {"URL": own_server.url, "KEY": own_server.key})

    assert ["does not support" in line for line in printed.splitlines()] == [True] * 4
