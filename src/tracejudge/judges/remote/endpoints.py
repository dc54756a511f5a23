"""From what a user wrote to everything that a call needs."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from tracejudge.domain.errors import Invalid
from tracejudge.domain.judges import JudgeSpec, Limits
from tracejudge.judges import keys
from tracejudge.judges.protocol import JudgeInfo
from tracejudge.judges.semif import prompt
from tracejudge.judges.settings import JudgeSettings
from tracejudge.outbound.guard import check_url
from tracejudge.outbound.headers import check_headers

Wire: TypeAlias = Literal["systemone", "decisions", "logprobs"]

JEV = "jev-latest"
HOSTED_SEMIF = "semif-qwen3.5-4b"
OPENAI_DECISIONS = "gpt-6-luna"

JEV_NOTICE = "TypeSafe, which runs Jev, offers no zero data retention: it may keep what is sent."
HOSTED_SEMIF_NOTICE = (
    "Hosted SemIf is enabled only for US organisations on LangSmith's Free, Developer and Plus "
    "plans."
)
OPENAI_NOTICE = "OpenAI Decisions is in beta, and may refuse to answer a question."

_JEV_MODEL = re.compile(r"(~?typesafe/)?jev-[\w.-]{1,50}")


@dataclass(frozen=True, slots=True)
class Service:
    """What is known of a provider, whoever's key and whichever model is used."""

    wire: Wire
    path: str
    secret_name: str | None
    limits: Limits
    context_tokens: int
    """What the state and the longest question may come to."""
    needs_key: bool = True
    key_header: str = "Authorization"
    usd_per_million_tokens: float = 0.0
    notice: str | None = None
    denial_hint: str = ""


_COMPATIBLE = Service("systemone", "/v1/systemone", keys.TYPESAFE_KEY, Limits(), 32_000, False)
_JEV = replace(_COMPATIBLE, needs_key=True, usd_per_million_tokens=0.042, notice=JEV_NOTICE)
_HOSTED_SEMIF = replace(
    _COMPATIBLE,
    secret_name=keys.GATEWAY_KEY,
    limits=Limits(questions=32, options=16),
    context_tokens=4_096,
    needs_key=True,
    notice=HOSTED_SEMIF_NOTICE,
    denial_hint=f"{HOSTED_SEMIF_NOTICE} The judge `semif` runs the same method on your machine.",
)
_OPENAI = Service(
    "decisions",
    "/v1/decisions",
    keys.OPENAI_KEY,
    Limits(questions=400),
    context_tokens=32_000,
    usd_per_million_tokens=0.10,
    notice=OPENAI_NOTICE,
)
_AZURE = replace(
    _OPENAI, path="/openai/v1/decisions", secret_name=keys.AZURE_KEY, key_header="api-key"
)
_LOGPROBS = Service("logprobs", "/v1/chat/completions", None, prompt.LIMITS, 4_096, False)


@dataclass(frozen=True, slots=True)
class Endpoint:
    service: Service
    info: JudgeInfo
    url: str
    model: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    timeout_seconds: float


def is_hosted_model(model: str) -> bool:
    """Whether this name alone says where the model lives."""
    return model in (HOSTED_SEMIF, OPENAI_DECISIONS) or bool(_JEV_MODEL.fullmatch(model))


def resolve(spec: JudgeSpec, settings: JudgeSettings, name: str | None = None) -> Endpoint:
    """The endpoint that `spec` spells out, called `name` if it is a saved one."""
    if spec.base_url is not None:
        check_url(spec.base_url)
    check_headers(spec.headers)
    service, base_url, model = _choose(spec, settings)
    limits = service.limits
    if spec.usd_per_million_tokens is not None:
        service = replace(service, usd_per_million_tokens=spec.usd_per_million_tokens)
    service = replace(
        service,
        secret_name=spec.secret_name or service.secret_name,
        context_tokens=spec.context_tokens or service.context_tokens,
        limits=Limits(
            questions=min(filter(None, (spec.max_questions, limits.questions)), default=None),
            options=min(spec.max_options or limits.options, limits.options),
        ),
    )
    url, headers = _joined(base_url, service.path), tuple(sorted(spec.headers.items()))
    capacity = spec.max_in_flight or settings.remote_capacity
    account = url, model, service.secret_name, headers, capacity
    info = JudgeInfo(
        name=name or model,
        limits=service.limits,
        capacity=capacity,
        host=urlsplit(base_url).netloc,
        usd_per_million_tokens=service.usd_per_million_tokens,
        notices=(service.notice,) if service.notice else (),
        bills_per_state=service.wire != "logprobs",
        identity=hashlib.sha256(repr(account).encode()).hexdigest()[:16],
    )
    return Endpoint(
        service, info, url, model, headers, spec.timeout_seconds or settings.remote_timeout_seconds
    )


def _choose(spec: JudgeSpec, settings: JudgeSettings) -> tuple[Service, str, str]:
    """The service, its base URL and the model to ask it for."""
    provider, base_url, model = spec.provider or "typesafe", spec.base_url, spec.model
    if provider == "openai_decisions" or (provider, model) == ("typesafe", OPENAI_DECISIONS):
        return _OPENAI, base_url or "https://api.openai.com", model or OPENAI_DECISIONS
    if provider == "typesafe" and base_url is None:
        model = model or JEV
        if model == HOSTED_SEMIF:
            return _HOSTED_SEMIF, settings.gateway_base_url, model
        if model.startswith("typesafe/"):
            return replace(_JEV, secret_name=keys.GATEWAY_KEY), settings.gateway_base_url, model
        return _JEV, settings.jev_base_url, model
    if base_url is None:
        raise Invalid(f"The provider {provider} needs a base_url.")
    if provider in ("typesafe", "typesafe_compatible"):
        return _system_one_at(base_url, spec), base_url, model or JEV
    if not model:
        raise Invalid(f"The provider {provider} needs a model: the name that the server uses.")
    return _AZURE if provider == "azure_openai_decisions" else _LOGPROBS, base_url, model


def _system_one_at(base_url: str, spec: JudgeSpec) -> Service:
    """Jev is resold and proxied, and is still Jev there: its notice and its price go with it."""
    model = spec.model or JEV
    known = _JEV if _JEV_MODEL.fullmatch(model) else _COMPATIBLE
    known = _HOSTED_SEMIF if model == HOSTED_SEMIF else known
    for secret_name, hosts in keys.USUAL_HOSTS.items():
        if keys.host_allowed(base_url, hosts):
            return replace(known, secret_name=secret_name, needs_key=True)
    # `jev-latest` is every compatible endpoint's default name, so there it says nothing.
    if spec.model and (model != JEV or spec.provider != "typesafe_compatible"):
        return replace(known, needs_key=False)
    return _COMPATIBLE


def _joined(base_url: str, path: str) -> str:
    """People write a base URL with none, some or all of the path already on it."""
    parts = urlsplit(base_url)
    start = parts.path.rstrip("/")
    written = max(n for n in range(len(path) + 1) if _ends_with_segments(start, path, n))
    return parts._replace(path=start + path[written:]).geturl()


def _ends_with_segments(start: str, path: str, length: int) -> bool:
    return path[length : length + 1] in ("/", "") and start.endswith(path[:length])
