"""A server with one of everything, and with a known secret in every place that takes one."""

import base64
import socket
import uuid
from contextlib import ExitStack, contextmanager

from tests.loopback_jev import LoopbackJev
from tests.receivers import Receiver
from tests.rig import NOUL, Rig, ago
from tests.servers import Server, eventually

MARK = "s3cr3t"
"""Every planted secret has this in it, but for the signing secret, which has to be base64."""
SIGNING_SECRET = "whsec_" + base64.b64encode(b"a signing secret of enough bytes").decode()
PAGE = "<script>alert(1)</script>"


def secret(place):
    return f"{MARK}-{place}-0123456789"


def name_of_id(path):
    """What a path means by {id}."""
    owner = path.partition("/{id}")[0].rpartition("/")[2]
    return owner.replace("ies", "y").removesuffix("s") + "_id"


@contextmanager
def furnished(folder, database_url=None, **env):
    with ExitStack() as stack:
        jev, receiver = stack.enter_context(LoopbackJev()), stack.enter_context(Receiver())
        far = Server(folder / "far", TRACEJUDGE_API_KEY=secret("connection"))
        far.key = secret("connection")
        # A port of our own that takes no connections.
        mail = stack.enter_context(socket.socket())
        mail.bind(("127.0.0.1", 0))
        settings = {
            "TRACEJUDGE_API_KEY": secret("admin"),
            "TRACEJUDGE_DATABASE_URL": database_url
            and database_url.replace("@", f":{secret('database')}@"),
            "TRACEJUDGE_ENCRYPTION_KEY": secret("encryption"),
            "TRACEJUDGE_METRICS_KEY": secret("metrics"),
            "TRACEJUDGE_SMTP_HOST": "127.0.0.1",
            "TRACEJUDGE_SMTP_PORT": mail.getsockname()[1],
            "TRACEJUDGE_SMTP_USERNAME": "alerts",
            "TRACEJUDGE_SMTP_PASSWORD": secret("smtp"),
            "TRACEJUDGE_SMTP_SENDER": "alerts@example.com",
            "TRACEJUDGE_JEV_BASE_URL": jev.url,
            "TRACEJUDGE_GATEWAY_BASE_URL": jev.url,
            "TRACEJUDGE_SETTLE_SECONDS": 0.1,
            "TRACEJUDGE_LOG_LEVEL": "debug",
            "TYPESAFE_API_KEY": secret("environment"),
        }
        server = Server(folder / "data", **settings | env)
        server.key = secret("admin")
        yield Furnished(stack.enter_context(server), stack.enter_context(far), jev, receiver)


class Furnished(Rig):
    """`ids` has what there is, by the name that routes give it."""

    def __init__(self, server, far, jev, receiver):
        super().__init__(server, jev)
        self.far, self.receiver = far, receiver
        self.ids = {"project_id": self.project["id"], "thread_id": "t1", "name": "mine"}
        self._add_destinations()
        self._add_judges()
        self._add_trace()
        self._add_the_rest()

    def _new(self, path, **body):
        return self.server.call("POST", path, body)["id"]

    def _add_destinations(self):
        url = self.receiver.url
        addresses = {
            "webhook": {
                "url": f"{url}/{secret('path')}?token={secret('query')}",
                "headers": {"Authorization": f"Bearer {secret('webhook')}"},
                "signing_secret": SIGNING_SECRET,
            },
            "slack": {"url": f"{url}/services/{secret('slack')}"},
            "pagerduty": {"url": url, "routing_key": secret("pagerduty")},
            "email": {"recipients": ["ops@example.com"]},
        }
        self.destinations = {
            kind: self._new("/destinations", name=kind, kind=kind, **address)
            for kind, address in addresses.items()
        }
        self.ids["destination_id"] = self.destinations["webhook"]
        inline = {"url": f"{url}/{secret('inline')}", "headers": {"X-Key": secret("inline-header")}}
        self.ids["automation_id"] = self._new(
            "/runs/rules",
            display_name="tell",
            session_id=self.project["id"],
            sampling_rate=1,
            webhooks=[{"destination_id": self.destinations["webhook"]}, inline],
        )
        alert = {
            "rule": {"name": "errors", "attribute": "error_count", "threshold": 1},
            "actions": [{"destination_id": id} for id in self.destinations.values()],
        }
        made = self.server.call("POST", f"/platform/alerts/{self.project['id']}", alert)
        self.ids["alert_id"] = made["rule"]["id"]

    def _add_judges(self):
        call = self.server.call
        tied = {"value": secret("provider"), "configs": [{"host_pattern": self.jev.host}]}
        call("PUT", "/workspaces/current/secrets/JUDGE_KEY", tied)
        judge = {"provider": "typesafe_compatible", "base_url": self.jev.url}
        endpoint = {"secret_name": "JUDGE_KEY", "headers": {"X-Key": secret("endpoint")}}
        call("PUT", "/endpoints/mine", judge | endpoint)
        self.judging = self.rule(model_headers={"X-Key": secret("judge")})
        self.ids |= {"rule_id": self.judging["id"], "evaluator_id": self.judging["evaluator_id"]}
        self.ids["queue_id"] = self._new("/annotation-queues", name="unsure")
        second = judge | {"model": "second", "headers": {"X-Key": secret("second")}}
        escalation = {"below": 1, "judge": second}
        call("PUT", f"/evaluators/{self.ids['evaluator_id']}/escalation", escalation)

    def _add_trace(self):
        attachments = {"page.html": ["text/html", PAGE]}
        self.first = self.run(metadata={"thread_id": "t1"}, attachments=attachments)
        (answer,) = self.wait_for_feedback(1)
        self.ids |= dict.fromkeys(("run_id", "trace_id"), self.first["id"])
        self.ids |= dict.fromkeys(("feedback_id", "answer_id"), answer["id"])
        delivered = eventually(lambda: self.server.call("GET", "/deliveries", status="delivered"))
        self.ids["delivery_id"] = delivered[0]["id"]

    def _add_the_rest(self):
        ids, rule = self.ids, f"/runs/rules/{self.ids['rule_id']}"
        queue = f"/annotation-queues/{ids['queue_id']}/runs"
        ids["item_id"] = self.server.call("POST", queue, [ids["run_id"]])[0]["id"]
        ids["dataset_id"] = self._new("/datasets", name="cases")
        ids["example_id"] = self._new("/examples", dataset_id=ids["dataset_id"], inputs={"q": 1})
        ids["backfill_id"] = self._new(f"{rule}/backfills", backfill_from=ago(days=1))
        label = {"key": "upset", "score": 1, "feedback_source": {"metadata": {"label": True}}}
        self._new("/feedback", id=str(uuid.uuid4()), run_id=ids["run_id"], **label)
        ids["comparison_id"] = self._new(
            f"{rule}/comparisons",
            questions={"upset": NOUL | {"instructions": "Is the user cross?"}},
            model_headers={"X-Key": secret("comparison")},
        )
        ids["connection_id"] = self._new(
            "/connections",
            url=self.far.url,
            api_key=self.far.key,
            far_project=self.far.new_project()["id"],
            project="followed",
        )
