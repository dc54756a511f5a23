import subprocess
import sys
import uuid

import pytest

from tracejudge.web import setup_lines

EXPORTING_APP = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("app").start_span("turn").end()
"""


@pytest.mark.parametrize("name", ["it's a, b=c; $(echo d) 100%", "客服 bot, à=1"])
def test_the_opentelemetry_lines_reach_the_project_whatever_its_name(server, name):
    project = server.new_project(name=f"{name} {uuid.uuid4()}")
    lines = setup_lines.for_opentelemetry(server.url, server.key, project["name"])
    script = "\n".join([*lines, 'exec "$0" -c "$1"'])

    subprocess.run(["sh", "-c", script, sys.executable, EXPORTING_APP], env=server.env, check=True)

    assert server.call("GET", f"/sessions/{project['id']}", include_stats=True)["run_count"] == 1
