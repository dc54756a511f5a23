"""One installation's long-lived parts, which the engine, the API and the pages all work through."""

from sqlalchemy import Connection

from tracejudge.access.data_folder import make_private
from tracejudge.access.keys import Keys
from tracejudge.access.secrets import Secrets
from tracejudge.access.sign_ins import SignIns
from tracejudge.access.vault import Vault, key_from_file
from tracejudge.domain import clock
from tracejudge.domain.errors import Conflict, Invalid
from tracejudge.domain.evaluators import Definition, Evaluator
from tracejudge.domain.judges import JudgeSpec
from tracejudge.domain.links import Links
from tracejudge.judges.keys import environment_secrets, host_allowed, operator_hosts
from tracejudge.judges.protocol import Judge, NotReady
from tracejudge.judges.registry import Judges
from tracejudge.rules.claiming import Claims
from tracejudge.rules.lanes import Lanes
from tracejudge.rules.learning.fitted_models import FittedModels
from tracejudge.settings import Settings
from tracejudge.store.access import access
from tracejudge.store.backends.postgres import PostgresDatabase
from tracejudge.store.backends.sqlite import SQLiteDatabase
from tracejudge.store.database import Database
from tracejudge.store.judging import rules
from tracejudge.store.snapshot import Snapshot


def _open_database(settings: Settings) -> Database:
    make_private(settings.data_dir, settings.database_file, settings.key_file)
    lease = clock.from_seconds(settings.lease_seconds)
    if url := settings.database_url:
        return PostgresDatabase(url.get_secret_value(), lease, settings.database_connections)
    return SQLiteDatabase(settings.database_file, lease)


class Workspace:
    def __init__(self, settings: Settings, database: Database | None = None) -> None:
        self.database = database or _open_database(settings)
        self.settle_time = clock.from_seconds(settings.settle_seconds)
        self.settings = settings
        self.links = Links(settings.public_url or settings.url)
        key = settings.encryption_key
        self.vault = Vault(key.get_secret_value() if key else key_from_file(settings.key_file))
        self.keys = Keys(self.database)
        self.sign_ins = SignIns(self.database, self.keys)
        self.secrets = Secrets(self.database, self.vault)
        self.endpoints = Snapshot(self.database, self._load_endpoints, "judges")
        self.judges = Judges(self._secret_for, self.endpoints.get)
        self.lanes = Lanes()
        self.claims = Claims(self.database)
        self.fitted_models = FittedModels(self.database)

    async def aclose(self) -> None:
        await self.judges.close()
        await self.fitted_models.close()
        self.database.close()

    def seal_headers(self, spec: JudgeSpec) -> str | None:
        """People put keys in headers, so headers are stored like keys."""
        return self.vault.seal(spec.headers) if spec.headers else None

    def definition_of(self, evaluator: Evaluator) -> Definition:
        """The whole definition, with its judges' headers."""
        if not evaluator.sealed_headers:
            return evaluator.definition
        return evaluator.definition.with_headers(self.vault.unseal(evaluator.sealed_headers))

    async def judge_of(self, evaluator: Evaluator) -> Judge:
        return await self.judges.get(self.definition_of(evaluator).judge)

    async def save_secret(self, name: str, value: str, hosts: list[str]) -> None:
        if not hosts and not operator_hosts(name):
            raise Invalid(f"Say which hosts {name} may be sent to.")
        await self.secrets.put(name, value, hosts)

    async def save_endpoint(self, name: str, spec: JudgeSpec) -> None:
        self.judges.check_endpoint(name, spec)
        definition = spec.model_dump_json(exclude={"headers"})
        await self.database.write(access.put_endpoint, name, definition, self.seal_headers(spec))

    async def delete_endpoint(self, name: str) -> None:
        for rule in await self.database.read(rules.search):
            judges = rule.evaluator.definition.judges
            if any(judge.model == name and not judge.base_url for judge in judges):
                raise Conflict(f"The rule '{rule.name}' uses this endpoint.")
        await self.database.write(access.delete_endpoint, name)

    async def _secret_for(self, name: str, url: str) -> str | None:
        secret = (await self.secrets.all()).get(name)
        if not secret or not host_allowed(url, secret.hosts + operator_hosts(name)):
            return await environment_secrets(name, url)
        try:
            return self.secrets.reveal(secret)
        except Invalid as error:
            raise NotReady(str(error)) from None

    def _load_endpoints(self, connection: Connection) -> dict[str, JudgeSpec]:
        return {
            row.name: self._with_headers(
                JudgeSpec.model_validate_json(row.definition), row.sealed_headers
            )
            for row in access.all_endpoints(connection)
        }

    def _with_headers(self, spec: JudgeSpec, sealed: str | None) -> JudgeSpec:
        return spec.model_copy(update={"headers": self.vault.unseal(sealed)}) if sealed else spec
