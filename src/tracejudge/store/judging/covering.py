"""The rules that cover one project: its own and, for an experiment, those of its dataset."""

import sqlalchemy as sa
from sqlalchemy import Connection

from tracejudge.domain.projects import Project
from tracejudge.domain.rules import Automation, Rule
from tracejudge.store import schema
from tracejudge.store.judging import rule_rows


def covers(project: Project) -> sa.ColumnElement[bool]:
    own = schema.rules.c.project_pk == project.pk
    return own | (schema.rules.c.dataset_id == project.dataset_id) if project.dataset_id else own


def rules(connection: Connection, project: Project) -> list[Rule]:
    return rule_rows.read(connection, rule_rows.JUDGING.where(covers(project)))


def automations(connection: Connection, project: Project) -> list[Automation]:
    return rule_rows.read_automations(connection, rule_rows.AUTOMATIONS.where(covers(project)))
