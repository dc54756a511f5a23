import shutil
import stat
import threading

import pytest

from tests.automations.test_migration import write_format_2
from tests.operations.contents import connected, contents
from tests.rig import Rig
from tests.servers import Server
from tracejudge.access import shared_key
from tracejudge.access.vault import Vault, key_from_file
from tracejudge.domain.errors import Invalid
from tracejudge.store.access import access
from tracejudge.store.backends.postgres import PostgresDatabase
from tracejudge.store.copying.ends import SQLiteEnd


@pytest.fixture
def data(migrated_file, tmp_path):
    """A stopped installation with one secret."""
    (folder := tmp_path / "data").mkdir()
    vault = Vault(key_from_file(folder / "encryption.key"))
    with connected(shutil.copy(migrated_file, folder / "tracejudge.db")) as connection:
        shared_key.adopt(connection, vault)
        access.put_secret(connection, "JUDGE_KEY", vault.seal("s3cret"), "[]")
    return folder


@pytest.fixture
def backup(command, data, tmp_path):
    command("backup", tmp_path / "backup", data_dir=data)
    return tmp_path / "backup"


def modes_in(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir() if path.stat().st_size}


def test_a_backup_taken_under_load_restores_and_judges_with_its_secret(
    command, rig, request, tmp_path
):
    live, rig.jev.key = rig.server, "s3cret"
    secret = f"/workspaces/current/secrets/KEY_{rig.project['id'][:8]}"
    live.call("PUT", secret, {"value": "s3cret", "configs": [{"host_pattern": rig.jev.url}]})
    rig.rule(secret_name=secret.rpartition("/")[2])
    url = live.env.get("TRACEJUDGE_DATABASE_URL")
    acknowledged, done = [rig.run()["id"]], threading.Event()

    def send():
        while not done.wait(0.01):
            acknowledged.append(rig.run()["id"])

    (sender := threading.Thread(target=send)).start()
    try:
        before = set(acknowledged)
        command("backup", tmp_path / "backup", data_dir=live.data_dir, database_url=url)
    finally:
        done.set()
        sender.join()
        live.call("DELETE", secret)
    new_url = url and request.getfixturevalue("empty_postgres")()
    command("restore", tmp_path / "backup", data_dir=tmp_path / "new", database_url=new_url)

    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o700
    assert modes_in(tmp_path / "backup") == modes_in(tmp_path / "new") == {0o600}
    rows = contents(new_url or tmp_path / "new" / "tracejudge.db")
    assert before <= {run.id for run in rows["runs"]}
    assert {run.pk for run in rows["runs"]} == {payload.run_pk for payload in rows["run_payloads"]}
    with Server(tmp_path / "new", TRACEJUDGE_DATABASE_URL=new_url) as restored:
        again = Rig(restored, rig.jev)
        again.project = rig.project
        assert again.wait_for_feedback(1, run=again.run()["id"])


def test_postgres_in_an_earlier_format_is_backed_up_as_it_is(command, empty_postgres, tmp_path):
    old, new = empty_postgres(), empty_postgres()
    write_format_2(old.replace("postgresql:", "postgresql+psycopg:"))

    command("backup", tmp_path / "backup", data_dir=tmp_path / "data", database_url=old)
    command("restore", tmp_path / "backup", data_dir=tmp_path / "data", database_url=new)

    with connected(old) as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() == "0002"
    PostgresDatabase(old).close()
    assert contents(new) == contents(old)


def test_nothing_is_overwritten(command, data, backup, tmp_path):
    assert "exists already" in command("backup", backup, data_dir=data, status=1)
    assert "exists already" in command("restore", backup, data_dir=data, status=1)

    (other := tmp_path / "other").mkdir()
    key = key_from_file(other / "encryption.key")
    assert "has another" in command("restore", backup, data_dir=other, status=1)
    assert [path.read_text() for path in other.iterdir()] == [key]


def test_a_backup_that_fails_leaves_nothing(command, data, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(SQLiteEnd, "copy_pages", fill_the_disk)
    assert "No space" in command("backup", tmp_path / "all" / "one", data_dir=data, status=1)
    assert list((tmp_path / "all").iterdir()) == []


@pytest.mark.parametrize(
    ("name", "spoil", "said"),
    [
        ("backup.json", None, "not a whole backup"),
        ("backup.json", lambda content: content[:-9], "not a whole backup"),
        ("encryption.key", None, "is missing"),
        ("tracejudge.db", lambda content: content[:-4096], "damaged"),
        ("tracejudge.db", lambda content: content.replace(b"JUDGE_KEY", b"JUDGE_KEX"), "damaged"),
    ],
)
def test_a_spoilt_backup_is_refused(command, backup, tmp_path, name, spoil, said):
    assert "is whole" in command("restore", "--check", backup)
    content = (backup / name).read_bytes()
    (backup / name).unlink()
    if spoil:
        (backup / name).write_bytes(spoil(content))

    assert said in command("restore", backup, data_dir=tmp_path / "new", status=1)
    assert not (tmp_path / "new").exists()


def test_a_newer_release_is_neither_copied_nor_restored(command, data, backup, monkeypatch):
    monkeypatch.setattr("tracejudge.store.migrations.FOLDER", data)
    (data / "versions").mkdir()
    (data / "versions" / "0001_first.py").touch()

    assert "newer release" in command("restore", backup, data_dir=data / "new", status=1)
    assert "newer release" in command("backup", data / "copy", data_dir=data, status=1)


def test_a_backup_has_the_right_key_or_says_that_it_has_none(command, data, tmp_path, monkeypatch):
    key, backup = (data / "encryption.key").read_text(), tmp_path / "backup"
    monkeypatch.setenv("TRACEJUDGE_ENCRYPTION_KEY", "another")
    assert "is not the one" in command("backup", backup, data_dir=data, status=1)
    command("backup", "--no-key", backup, data_dir=data)
    assert not (backup / "encryption.key").exists()

    monkeypatch.delenv("TRACEJUDGE_ENCRYPTION_KEY")
    assert "key is needed" in command("restore", backup, data_dir=tmp_path / "new", status=1)
    monkeypatch.setenv("TRACEJUDGE_ENCRYPTION_KEY", key)
    command("restore", backup, data_dir=tmp_path / "new")
    assert not (tmp_path / "new" / "encryption.key").exists()


def test_a_lost_key_can_be_replaced(command, data):
    with connected(data / "tracejudge.db") as connection:
        headers = Vault(key_from_file(data / "encryption.key")).seal({"x-api-key": "s3cret"})
        access.put_endpoint(connection, "mine", "{}", headers)
    (data / "encryption.key").unlink()

    assert "1 in endpoints, 1 in secrets" in command("replace-key", "--yes", data_dir=data)

    with connected(data / "tracejudge.db") as connection:
        assert shared_key.fits(connection, Vault(key_from_file(data / "encryption.key")))
        assert [row.sealed_headers for row in access.all_endpoints(connection)] == [None]


def test_a_backup_goes_into_the_empty_folder_that_a_link_names(command, data, tmp_path):
    (target := tmp_path / "volume").mkdir()
    (link := tmp_path / "link").symlink_to(target)

    command("backup", link, data_dir=data)

    assert link.is_symlink()
    command("restore", "--check", target)


def test_an_empty_key_file_is_not_a_key(tmp_path):
    (file := tmp_path / "encryption.key").write_text("\n")

    with pytest.raises(Invalid, match=r"encryption\.key is empty"):
        key_from_file(file)
