"""The LangSmith SDK on our own HTTP client. Importing this module takes about a second."""

from langsmith import AsyncLangsmith
from langsmith._httpx import httpx  # the SDK accepts only the flavour that it has chosen

from tracejudge.connectors.far import Send


class _Transport(httpx.AsyncBaseTransport):
    """Guards the address, bounds the reply, and drops the headers that the environment adds."""

    def __init__(self, send: Send) -> None:
        self._send = send

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        reply = await self._send(str(request.url), await request.aread(), method=request.method)
        return httpx.Response(reply.status, content=reply.body, extensions={"reply": reply})


def new_sdk(send: Send, url: str, key: str, workspace_id: str | None) -> AsyncLangsmith:
    return AsyncLangsmith(
        base_url=url,
        api_key=key,
        tenant_id=workspace_id or "",
        max_retries=0,
        http_client=httpx.AsyncClient(
            transport=_Transport(send), follow_redirects=False, trust_env=False
        ),
    )
