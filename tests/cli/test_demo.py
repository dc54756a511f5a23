import re
import subprocess
import sys
from itertools import takewhile

import requests

from tests.servers import Server
from tracejudge.cli import samples


def test_the_demo_prints_an_answer_of_each_type_and_keeps_serving(tmp_path):
    env = Server(tmp_path, COLUMNS=200).env
    command = [sys.executable, "-m", "tracejudge", "demo", "--port", "0", "--data-dir", tmp_path]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = "".join(takewhile(lambda line: "Still serving" not in line, demo.stdout))
            url = re.search(r"LANGSMITH_ENDPOINT=(\S+)", printed)[1]
            assert requests.get(f"{url}/healthz", timeout=30).ok
            landing = requests.get(re.search(r"\S+/ui/sign-in\S+", printed)[0], timeout=30)
        finally:
            demo.terminate()

    assert f"<h1>{samples.PROJECT}</h1>" in landing.text
    answers = re.findall(r" ([01]\.\d\d) +([a-z]+) +([012]\.\d\d)", printed)
    assert len(answers) == samples.TURN_COUNT
    assert {topic for _, topic, _ in answers} <= set(
        samples.EVALUATOR["questions"]["topic"]["options"]
    )


def test_a_port_in_use_is_a_message_and_not_a_traceback(server, tmp_path):
    command = [sys.executable, "-m", "tracejudge", "serve", "--data-dir", tmp_path]

    done = subprocess.run([*command, "--port", str(server.port)], capture_output=True, text=True)

    assert done.returncode == 1
    assert done.stderr.startswith(f"tracejudge: Cannot listen on 127.0.0.1 port {server.port}")
