import uuid

import pytest

from tests.rules.conftest import postgres_backed_server, rig  # noqa: F401


@pytest.fixture
def client(rig):  # noqa: F811
    opened = rig.server.client()
    yield opened
    opened.flush()


@pytest.fixture
def dataset(client):
    created = client.create_dataset(f"dataset-{uuid.uuid4()}")
    yield created
    if client.has_dataset(dataset_id=created.id):
        client.delete_dataset(dataset_id=created.id)
