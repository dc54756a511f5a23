import uuid

import pytest


@pytest.fixture
def client(rig):
    opened = rig.server.client()
    yield opened
    opened.flush()


@pytest.fixture
def dataset(client):
    created = client.create_dataset(f"dataset-{uuid.uuid4()}")
    yield created
    if client.has_dataset(dataset_id=created.id):
        client.delete_dataset(dataset_id=created.id)
