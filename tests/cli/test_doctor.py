import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests import postgres
from tests.loopback_jev import LoopbackJev
from tests.rig import Rig
from tests.servers import Server
from tracejudge.cli.checkup import storage
from tracejudge.cli.main import app
from tracejudge.judges.local import LocalSettings, weights

SECRET = "the-judge's-own-key"


@pytest.fixture
def doctor(monkeypatch, tmp_path):
    """With no model in its cache, unless a test says otherwise, so that none is loaded."""
    for name in ("TYPESAFE_API_KEY", "LANGSMITH_GATEWAY_API_KEY", "TRACEJUDGE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(data_dir, *options, **settings):
        usual = {"LOCAL_MODEL": "google/flan-t5-small", "LOCAL_CACHE_DIR": tmp_path / "cache"}
        env = {f"TRACEJUDGE_{k}": v and str(v) for k, v in (usual | settings).items()}
        arguments = ["doctor", "--json", "--data-dir", str(data_dir), *options]
        done = CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)
        report = json.loads(done.stdout)
        assert done.exit_code == (0 if report["ok"] else 1)
        assert SECRET not in done.output
        by_subject = {check["subject"]: check for check in report["checks"]}
        return by_subject | {"stderr": done.stderr, "ok": report["ok"]}

    return run


@pytest.fixture(scope="module")
def jev():
    with LoopbackJev(key=SECRET) as jev:
        yield jev


@pytest.fixture(scope="module")
def installation(tmp_path_factory, jev):
    """A running server, with an endpoint that works and a rule whose judge lacks its key."""
    with Server(tmp_path_factory.mktemp("doctor") / "a data folder?") as server:
        secret = {"value": SECRET, "configs": [{"host_pattern": jev.url}]}
        server.call("PUT", "/workspaces/current/secrets/JUDGE_KEY", secret)
        endpoint = {"provider": "typesafe_compatible", "base_url": jev.url}
        server.call("PUT", "/endpoints/mine", endpoint | {"secret_name": "JUDGE_KEY"})
        Rig(server, jev).rule(model="other", secret_name="MISSING_KEY")
        yield server


@pytest.fixture
def stopped(installation, tmp_path):
    """The same data, as a server leaves it."""
    (folder := tmp_path / "stopped").mkdir()
    shutil.copy(installation.data_dir / "encryption.key", folder)
    with (
        closing(sqlite3.connect(installation.data_dir / "tracejudge.db")) as live,
        closing(sqlite3.connect(folder / "tracejudge.db")) as copy,
    ):
        live.backup(copy)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_before_the_first_start_it_finds_no_problem_and_makes_nothing(doctor, tmp_path):
    report = doctor(tmp_path / "new")

    assert report["ok"]
    assert report["models"]["level"] == "warning"
    assert "tracejudge judge" in report["models"]["fix"]
    assert contents(tmp_path) == {}


def test_beside_a_server_it_asks_each_judge_and_says_so_first(doctor, installation, jev):
    before = len(jev.requests)

    report = doctor(installation.data_dir, URL=installation.url, API_KEY=installation.key)

    levels = [report[name]["level"] for name in ("database", "secrets", "server", "judge mine")]
    assert levels == ["ok"] * 4
    assert report["judge other"]["level"] == "problem"
    assert "MISSING_KEY" in report["judge other"]["message"]
    assert "a paid judge charges" in report["stderr"]
    assert report["stderr"].count("Asking") == len(jev.requests) - before


def test_offline_it_calls_no_judge_and_changes_no_file(doctor, stopped, jev):
    before = contents(stopped), len(jev.requests)

    report = doctor(stopped, "--offline")

    assert "Not called" in report["judge mine"]["message"]
    assert (contents(stopped), len(jev.requests)) == before


def test_a_lost_encryption_key_is_named_with_what_it_locks(doctor, stopped):
    wrong = doctor(stopped, "--offline", ENCRYPTION_KEY="another")["secrets"]
    (stopped / "encryption.key").unlink()
    missing = doctor(stopped, "--offline")["secrets"]

    assert (wrong["level"], missing["level"]) == ("problem", "problem")
    assert "is not the key" in wrong["message"]
    assert "is missing, so some secrets cannot be read: 1 in secrets" in missing["message"]
    assert not (stopped / "encryption.key").exists()


def test_a_key_that_others_can_read_is_a_warning(doctor, stopped):
    (stopped / "encryption.key").chmod(0o644)

    assert doctor(stopped, "--offline")["secrets"]["fix"].startswith("chmod 600")


@pytest.mark.parametrize("start", [0, 40_960], ids=["its header", "a page"])
def test_a_damaged_database_is_a_problem(doctor, stopped, start):
    with (stopped / "tracejudge.db").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 4096)

    report = doctor(stopped)

    assert (report["database"]["level"], "backup" in report["database"]["fix"]) == ("problem", True)
    assert "secrets" not in report


@pytest.mark.parametrize(
    ("format", "level", "words"), [("0002", "ok", "next start"), ("9999", "problem", "newer")]
)
def test_another_format_is_reported_and_left_alone(doctor, stopped, format, level, words):
    with closing(sqlite3.connect(stopped / "tracejudge.db", isolation_level=None)) as connection:
        connection.execute("UPDATE alembic_version SET version_num = ?", [format])

    found = doctor(stopped)["database"]

    assert found["level"] == level
    assert words in found["message"]


def test_postgres_is_read_and_its_password_is_never_shown(
    doctor, postgres_url, migrated_template, tmp_path
):
    for template, words in ((None, "is empty"), (migrated_template, "is in format")):
        url = postgres.new_database(postgres_url, *filter(None, [template]))
        report = doctor(tmp_path, DATABASE_URL=url)
        assert report["ok"]
        assert words in report["database"]["message"]
    elsewhere = f"{url}_missing?password={SECRET}"
    found = doctor(tmp_path, DATABASE_URL=elsewhere)["database"]
    assert found["level"] == "problem"
    assert "does not exist" in found["message"]


def test_a_full_disk_is_a_problem(doctor, tmp_path, monkeypatch):
    for name in ("NEEDED_BYTES", "COMFORTABLE_BYTES"):
        monkeypatch.setattr(storage, name, 10**18)

    assert doctor(tmp_path)["disk"]["level"] == "problem"


def test_settings_are_named_by_their_variables(doctor, tmp_path):
    assert "TRACEJUDGE_PORT" in doctor(tmp_path, PROT=1)["settings"]["fix"]
    assert (
        "TRACEJUDGE_LOCAL_THREADS" in doctor(tmp_path, LOCAL_THREADS="all")["settings"]["message"]
    )


def test_a_model_that_is_here_is_loaded_and_asked(doctor, tmp_path):
    cache = LocalSettings().cache_dir
    weights.converted("google/flan-t5-small", cache, "t5")

    assert "It answered" in doctor(tmp_path, LOCAL_CACHE_DIR=cache)["judge local"]["message"]
