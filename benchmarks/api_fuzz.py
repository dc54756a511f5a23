"""Schemathesis against the OpenAPI document of a server of its own. It fails on any 5xx.

    python -m venv /tmp/st && /tmp/st/bin/pip install schemathesis
    sudo unshare --net sh -c 'ip link set lo up &&
        .venv/bin/python -m benchmarks.api_fuzz /tmp/st/bin/schemathesis'

Schemathesis makes up URLs and model names, which the server would call or download. So this only
runs where there is no network but loopback. Options that it does not know go to `schemathesis run`.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests import postgres
from tests.guards.furnished import furnished, name_of_id
from tracejudge.domain.jsontext import Json


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("schemathesis", help="its program, in an environment of its own")
    parser.add_argument("--postgres", action="store_true")
    options, passed_on = parser.parse_known_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("Run this in a network namespace that has only loopback.")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = None
        if options.postgres:
            url = postgres.new_database(stack.enter_context(postgres.postgres_server()))
        no_model = {"TRACEJUDGE_LOCAL_MODEL": folder / "none", "HF_HUB_OFFLINE": 1}
        rig = stack.enter_context(furnished(folder, url, TRACEJUDGE_LOG_LEVEL="error", **no_model))
        document = rig.server.call("GET", "/openapi.json")
        _use_real_ids(document, rig.ids)
        (folder / "api.json").write_text(json.dumps(document))
        command = [
            *(options.schemathesis, "run", "api.json", "--url", rig.server.url),
            *("--header", f"x-api-key: {rig.server.key}", "--checks", "not_a_server_error"),
            *("--phases", "coverage,fuzzing", "--max-examples", "20", "--no-shrink"),
            *("--request-timeout", "60"),
            *("--suppress-health-check", "all", "--warnings", "off", "--continue-on-failure"),
        ]
        # Deleting comes last, so that the rest has something to work on.
        statuses = [
            subprocess.run([*command, which, "DELETE", *passed_on], cwd=folder).returncode
            for which in ("--exclude-method", "--include-method")
        ]
        return int(any(statuses) or "Traceback" in rig.server.log.read_text())


def _use_real_ids(document: Json, ids: dict[str, str]) -> None:
    """A random id finds nothing, and the request would end at the 404."""
    known = {name: id for name, id in ids.items() if name.endswith("_id")}
    known["session_id"] = ids["project_id"]
    for path, operations in document["paths"].items():
        own = {"id": ids.get(name_of_id(path), "")}
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                if id := (known | own).get(parameter["name"]):
                    parameter["schema"] = {"type": "string", "enum": [id]}
    for schema in document["components"]["schemas"].values():
        for name in schema.get("properties", {}).keys() & known.keys():
            schema["properties"][name] = {"type": "string", "enum": [known[name]]}


if __name__ == "__main__":
    sys.exit(main())
