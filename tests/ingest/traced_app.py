"""An application that traces one turn with whichever `langsmith` is on its path.

With no CASES, it is set up by the SDK's own variables. tests/js/traced_app.js does the same.
"""

import contextlib
import json
import os
import time

import langsmith
from langsmith.schemas import Attachment

ODDITIES = {"nul": "a\0b", "half": "a\ud83db", "nan": float("nan"), "huge": 10**30, "zh": "退款"}


@langsmith.traceable(run_type="llm")
def model(messages):
    return {
        "choices": [{"message": {"role": "assistant", "content": "已发货。"}}],
        "usage_metadata": {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
    }


@langsmith.traceable(run_type="tool")
def look_up(oddities, receipt: Attachment):
    raise LookupError("no such order")


@langsmith.traceable(metadata={"thread_id": "t1"}, tags=["shop"])
def support(question):
    with contextlib.suppress(LookupError):
        look_up(ODDITIES, Attachment(mime_type="image/png", data=b"\x89PNG\r\n\0"))
    return model([{"role": "user", "content": question}])["choices"][0]["message"]["content"]


if __name__ == "__main__":
    if "CASES" not in os.environ:
        support("我的订单呢?")
    for case in json.loads(os.environ.get("CASES", "[]")):
        client = langsmith.Client(api_url=case["url"], auto_batch_tracing=case["way"] != "single")
        # Its background thread turns compression on once it has read /info.
        while case["way"] == "compressed" and client.compressed_traces is None:
            time.sleep(0.01)
        support("我的订单呢?", langsmith_extra={"client": client, "project_name": case["project"]})
        client.flush()
    print(langsmith.__version__)
