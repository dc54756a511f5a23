"""Every judge that a process can ask, by name or by spec."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias
from weakref import WeakValueDictionary

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec
from tracejudge.judges.cache import AnswerCache, Remembering
from tracejudge.judges.keys import environment_secrets
from tracejudge.judges.local import LocalJudge, LocalSettings
from tracejudge.judges.protocol import Judge, JudgeInfo, SecretLookup
from tracejudge.judges.remote import endpoints as remote
from tracejudge.judges.remote.judge import RemoteJudge
from tracejudge.judges.semif.judge import SemifJudge
from tracejudge.judges.semif.settings import SemifSettings
from tracejudge.judges.settings import JudgeSettings
from tracejudge.outbound.client import Client

SavedEndpoints: TypeAlias = Callable[[], Awaitable[Mapping[str, JudgeSpec]]]

_BUILT_IN = ("local", "semif", remote.JEV, remote.HOSTED_SEMIF, remote.OPENAI_DECISIONS)
_ENDPOINT_NAME = re.compile(r"\w[\w.:-]{0,99}")


async def _none_saved() -> Mapping[str, JudgeSpec]:
    return {}


class Judges:
    """Getting a judge is cheap: no model is loaded and no secret is read until it is asked."""

    def __init__(
        self,
        secrets: SecretLookup = environment_secrets,
        endpoints: SavedEndpoints = _none_saved,
        settings: JudgeSettings | None = None,
        *,
        local: LocalSettings | None = None,
        semif: SemifSettings | None = None,
    ) -> None:
        self.settings = settings or JudgeSettings()
        self._secrets = secrets
        self._saved = endpoints
        self._client = Client()
        self._cache = AnswerCache(self.settings.answer_cache_size)
        self._semif = SemifJudge(semif)
        self._models: dict[str, LocalJudge | SemifJudge] = {
            "local": LocalJudge(local),
            "semif": self._semif,
        }
        # Weak, so that specs which nobody uses any more do not pile up.
        self._judges: WeakValueDictionary[str | remote.Endpoint, Judge] = WeakValueDictionary()

    async def get(self, spec: JudgeSpec) -> Judge:
        """The same object for as long as `spec` means the same thing. Raises Invalid."""
        target = await self._resolve(spec)
        if (judge := self._judges.get(target)) is None:
            if isinstance(target, str):
                judge = self._models[target]
            else:
                judge = RemoteJudge(target, self._client, self._secrets)
            judge = self._judges[target] = Remembering(judge, self._cache)
        return judge

    async def catalogue(self) -> list[JudgeInfo]:
        """Every judge that can be chosen by name, whether or not it has its key or model yet."""
        names = [*_BUILT_IN, *await self._saved()]
        return [(await self.get(JudgeSpec(model=name))).info for name in names]

    async def is_ready(self, spec: JudgeSpec) -> bool:
        """Whether the judge has been set up: a hosted one has its key, and `semif` its model."""
        target = await self._resolve(spec)
        if isinstance(target, str):
            return target == "local" or await asyncio.to_thread(self._semif.is_downloaded)
        if target.service.needs_key and (name := target.service.secret_name):
            return bool(await self._secrets(name, target.url))
        return True

    async def prepare(self, spec: JudgeSpec) -> None:
        """Download and load the judge's model now, if it has one. Raises NotReady."""
        if isinstance(target := await self._resolve(spec), str):
            await self._models[target].prepare()

    def check_endpoint(self, name: str, spec: JudgeSpec) -> JudgeInfo:
        """What `spec` would be if saved under `name`, notices included. Raises Invalid."""
        if not _ENDPOINT_NAME.fullmatch(name):
            raise Invalid("An endpoint's name is up to 100 letters, digits and . : - _")
        if name in self._models or remote.is_hosted_model(name):
            raise Invalid(f"'{name}' is the name of a built-in judge. Choose another.")
        if _only_names_a_judge(spec) and not remote.is_hosted_model(spec.model or ""):
            raise Invalid(
                "A saved endpoint needs a base_url, or a hosted model such as jev-latest."
            )
        return remote.resolve(spec, self.settings, name).info

    async def close(self) -> None:
        await asyncio.gather(self._client.close(), *(m.close() for m in self._models.values()))

    async def _resolve(self, spec: JudgeSpec) -> str | remote.Endpoint:
        """The name of a model on this machine, or an endpoint."""
        name = spec.model or "local"
        if not _only_names_a_judge(spec) or remote.is_hosted_model(name):
            return remote.resolve(spec, self.settings)
        if name in self._models:
            return name
        saved = await self._saved()
        if name not in saved:
            raise Invalid(
                f"There is no judge named {name[:100]!r}. Choose one of "
                f"{', '.join([*_BUILT_IN, *saved])}, or save an endpoint under that name."
            )
        return remote.resolve(_overlaid(saved[name], spec), self.settings, name)


def _only_names_a_judge(spec: JudgeSpec) -> bool:
    return spec.base_url is None and spec.provider in (None, "typesafe")


def _overlaid(saved: JudgeSpec, spec: JudgeSpec) -> JudgeSpec:
    """A saved endpoint with an evaluator's own settings on top. It keeps its address."""
    own = spec.model_dump(exclude={"model", "provider", "base_url"}, exclude_none=True)
    return saved.model_copy(update=own | {"headers": saved.headers | spec.headers})
