"""Datasets, and the tags that name their versions."""

import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain import clock
from tracejudge.domain.datasets import LATEST, Dataset
from tracejudge.domain.errors import Conflict, Invalid, NotFound
from tracejudge.domain.jsontext import JsonObject, dumps, load_optional
from tracejudge.domain.projects import check_name
from tracejudge.store import bulk
from tracejudge.store.bulk import AnySelect
from tracejudge.store.datasets import examples as example_store
from tracejudge.store.filter_sql import examples as example_filters
from tracejudge.store.judging import rules
from tracejudge.store.schema import dataset_tags, datasets, examples, projects


class Usage(NamedTuple):
    examples: int
    experiments: int
    last_experiment_at: clock.Micros | None


class Version(NamedTuple):
    as_of: clock.Micros
    tags: list[str]


def create(
    connection: Connection,
    name: str,
    *,
    id: str | None = None,
    description: str | None = None,
    extra: JsonObject | None = None,
) -> Dataset:
    id, now = id or str(uuid.uuid4()), clock.now()
    if search(connection, ids=[id]):
        raise Conflict(f"A dataset with the id {id} already exists.")
    _check_free(connection, name)
    connection.execute(
        datasets.insert()
        .values(id=id, name=name, description=description, extra=dumps(extra or {}))
        .values(created_at=now, modified_at=now)
    )
    return get(connection, id)


def update(
    connection: Connection,
    id: str,
    *,
    name: str | None = None,
    description: str | None = None,
    extra: JsonObject | None = None,
) -> Dataset:
    """None means unchanged. `extra` replaces only the keys that it has."""
    dataset = lock(connection, id)
    values: dict[str, Any] = {"extra": dumps(dataset.extra | (extra or {}))}
    if name not in (None, dataset.name):
        _check_free(connection, name or "")
        values["name"] = name
    if description is not None:
        values["description"] = description
    connection.execute(datasets.update().where(datasets.c.id == id).values(values))
    return get(connection, id)


def delete_some(connection: Connection, id: str) -> bool:
    """One step of deleting a dataset. Returns whether it is gone.

    Its rules go with it. Its experiments become ordinary projects, with their runs and feedback.
    """
    lock(connection, id)
    some = sa.select(examples.c.id).where(examples.c.dataset_id == id).limit(bulk.CHUNK)
    if ids := connection.scalars(some).all():
        example_store.erase(connection, ids)
        return False
    for rule in rules.of_both_kinds(connection, dataset_id=id):
        rules.delete(connection, rule.id)
    connection.execute(projects.update().where(projects.c.dataset_id == id).values(dataset_id=None))
    connection.execute(dataset_tags.delete().where(dataset_tags.c.dataset_id == id))
    connection.execute(datasets.delete().where(datasets.c.id == id))
    return True


def get(connection: Connection, id: str) -> Dataset:
    return _one(connection, id, sa.select(datasets))


def lock(connection: Connection, id: str) -> Dataset:
    """Changes to one dataset take turns, so that its versions have one order."""
    return _one(connection, id, sa.select(datasets).with_for_update())


def search(
    connection: Connection,
    *,
    ids: Collection[str] = (),
    name: str | None = None,
    name_contains: str | None = None,
    extra: JsonObject | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Dataset]:
    """Newest first. `extra` is what a dataset's own must contain."""
    query = sa.select(datasets).order_by(datasets.c.pk.desc()).limit(limit).offset(offset)
    if ids:
        query = query.where(datasets.c.id.in_(ids))
    if name is not None:
        query = query.where(datasets.c.name == name)
    if name_contains:
        query = query.where(datasets.c.name.icontains(name_contains, autoescape=True))
    return _select(connection, query.where(example_filters.contains(datasets.c.extra, extra or {})))


def usage(connection: Connection, ids: Collection[str]) -> dict[str, Usage]:
    count, experiments = sa.func.count(), projects.c.dataset_id == datasets.c.id
    current = (examples.c.dataset_id == datasets.c.id) & example_store.held_at(None)
    parts = (
        sa.select(count).where(current),
        sa.select(count).where(experiments),
        sa.select(sa.func.max(projects.c.created_at)).where(experiments),
    )
    query = sa.select(datasets.c.id, *(part.scalar_subquery() for part in parts))
    rows = connection.execute(query.where(datasets.c.id.in_(ids)))
    return {id: Usage(*numbers) for id, *numbers in rows}


def start_version(connection: Connection, locked: Dataset) -> clock.Micros:
    """The time of a new version: now, or just after the last one if the clock has gone back."""
    moment = max(clock.now(), locked.modified_at + 1)
    connection.execute(
        datasets.update().where(datasets.c.pk == locked.pk).values(modified_at=moment)
    )
    return moment


def versions(connection: Connection, id: str) -> list[Version]:
    """Newest first."""
    current, of_dataset = get(connection, id).modified_at, examples.c.dataset_id == id
    written = sa.select(examples.c.modified_at).where(of_dataset)
    replaced = sa.select(examples.c.replaced_at).where(of_dataset, ~example_store.held_at(None))
    tags: dict[int, list[str]] = {at: [] for at in connection.scalars(written.union(replaced))}
    for tag, moment in sorted(_tags(connection, id).items()):
        tags.setdefault(moment, []).append(tag)
    tags.setdefault(current, []).append(LATEST)
    return [Version(moment, tags[moment]) for moment in sorted(tags, reverse=True)]


def version_at(connection: Connection, id: str, moment: clock.Micros) -> Version:
    for version in versions(connection, id):
        if version.as_of <= moment:
            return version
    raise NotFound("The dataset has no version as early as that.")


def set_tag(connection: Connection, id: str, tag: str, moment: clock.Micros) -> Version:
    """A tag that is in use moves."""
    if check_name(tag) == LATEST:
        raise Invalid(f"The tag '{LATEST}' always names the current version.")
    as_of = version_at(connection, lock(connection, id).id, moment).as_of
    connection.execute(
        bulk.upsert(connection, dataset_tags)
        .values(dataset_id=id, tag=tag, as_of=as_of)
        .on_conflict_do_update(index_elements=["dataset_id", "tag"], set_={"as_of": as_of})
    )
    return version_at(connection, id, as_of)


def moment_of(connection: Connection, id: str, version: clock.Micros | str) -> clock.Micros:
    """`version` is a time, or a tag."""
    dataset = get(connection, id)
    if isinstance(version, int):
        return version
    tags = _tags(connection, id) | {LATEST: dataset.modified_at}
    if version not in tags:
        raise NotFound(f"The dataset '{dataset.name}' has no version tagged '{version}'.")
    return tags[version]


def _tags(connection: Connection, id: str) -> dict[str, clock.Micros]:
    query = sa.select(*dataset_tags.c["tag", "as_of"]).where(dataset_tags.c.dataset_id == id)
    return dict(connection.execute(query).all())


def _check_free(connection: Connection, name: str) -> None:
    if search(connection, name=check_name(name)):
        raise Conflict(f"A dataset named '{name}' already exists.")


def _one(connection: Connection, id: str, query: AnySelect) -> Dataset:
    if found := _select(connection, query.where(datasets.c.id == id)):
        return found[0]
    raise NotFound(f"There is no dataset with the id {id}.")


def _select(connection: Connection, query: AnySelect) -> list[Dataset]:
    return [
        Dataset(**row._asdict() | {"extra": load_optional(row.extra)})
        for row in connection.execute(query)
    ]
