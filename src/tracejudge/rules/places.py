"""Where a rule works: on a project, or on the experiments of a dataset."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from tracejudge.domain.errors import Invalid
from tracejudge.domain.projects import Project
from tracejudge.domain.rules import BaseRule
from tracejudge.store.datasets import datasets
from tracejudge.store.tracing import projects


@dataclass(frozen=True)
class Place:
    project_id: str | None = None
    dataset_id: str | None = None

    def __post_init__(self) -> None:
        if bool(self.project_id) == bool(self.dataset_id):
            raise Invalid("A rule needs a project or a dataset, and not both.")

    @classmethod
    def of(cls, rule: BaseRule) -> Self:
        return cls(rule.project_id, rule.dataset_id)

    def projects(self, connection: Connection) -> list[Project]:
        if self.project_id:
            return [projects.get(connection, self.project_id)]
        dataset = datasets.get(connection, self.dataset_id or "")
        return projects.search(connection, dataset_id=dataset.id)

    def project_pks(self, connection: Connection) -> list[int]:
        return [project.pk for project in self.projects(connection)]
