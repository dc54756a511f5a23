"""The LangSmith SDK on our own HTTP client. Importing this module takes about a second."""

from langsmith import AsyncLangsmith
from langsmith._httpx import httpx  # the SDK accepts only the flavour that it has chosen

from tracejudge.outbound.client import Client

SECONDS = 60


class _Transport(httpx.AsyncBaseTransport):
    """Guards the address, bounds the reply, and drops the headers that the environment adds."""

    def __init__(self, client: Client, headers: dict[str, str]) -> None:
        self._client = client
        self._headers = headers

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        reply = await self._client.post(
            str(request.url),
            await request.aread(),
            headers=self._headers,
            seconds=SECONDS,
            method=request.method,
        )
        return httpx.Response(reply.status, content=reply.body, extensions={"reply": reply})


def new_sdk(client: Client, url: str, key: str, workspace_id: str | None) -> AsyncLangsmith:
    headers = {"X-API-Key": key, "Content-Type": "application/json", "Accept": "application/json"}
    if workspace_id:
        headers["X-Tenant-Id"] = workspace_id
    return AsyncLangsmith(
        base_url=url,
        api_key=key,
        tenant_id=workspace_id or "",
        max_retries=0,
        http_client=httpx.AsyncClient(
            transport=_Transport(client, headers), follow_redirects=False, trust_env=False
        ),
    )
