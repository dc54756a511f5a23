import pytest

from tracejudge.manifests import applying, exporting, writing
from tracejudge.manifests.problems import BadManifest
from tracejudge.rules.workspace import Workspace
from tracejudge.settings import Settings
from tracejudge.store.judging import backfills, evaluators, rules


class Installation:
    def __init__(self, workspace):
        self.workspace = workspace
        self.read = workspace.database.read

    async def report(self, text, variables=None, **options):
        return await applying.apply(self.workspace, text.encode(), variables or {}, **options)

    async def apply(self, text, variables=None, **options):
        report = await self.report(text, variables, **options)
        return [f"{change.action} {change.kind} {change.name}" for change in report.changes]

    async def problems(self, text, **options):
        with pytest.raises(BadManifest) as caught:
            await self.apply(text, **options)
        return str(caught.value).splitlines()

    async def export(self):
        return writing.to_file(await self.read(exporting.export, self.workspace))

    async def rules(self):
        return await self.read(rules.search)

    async def backfills(self):
        return await self.read(backfills.of_rules, [rule.pk for rule in await self.rules()])

    async def headers(self):
        (evaluator,) = await self.read(evaluators.all_current)
        return self.workspace.definition_of(evaluator).judge.headers


@pytest.fixture
async def site(database_url, tmp_path):
    workspace = Workspace(Settings(data_dir=tmp_path, database_url=database_url))
    yield Installation(workspace)
    await workspace.aclose()
