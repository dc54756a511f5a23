"""The OpenAI SDK under LangSmith's `wrap_openai`, with a retriever and a streamed reply."""

import uuid

from langsmith import traceable
from langsmith.wrappers import wrap_openai
from local_settings import MODEL, MODEL_KEY, MODEL_URL, trace_with_langsmith
from openai import OpenAI

trace_with_langsmith()
client = wrap_openai(OpenAI(base_url=MODEL_URL, api_key=MODEL_KEY))
history: list[dict[str, str]] = []


@traceable(run_type="retriever")
def find_notes(question: str) -> list[dict[str, str]]:
    return [{"type": "Document", "page_content": "Order 1042 left the warehouse this morning."}]


@traceable
def support(question: str) -> str:
    notes = "\n".join(note["page_content"] for note in find_notes(question))
    history.append({"role": "user", "content": question})
    stream = client.chat.completions.create(
        model=MODEL,
        messages=[{"role": "system", "content": f"Answer from these notes.\n{notes}"}, *history],
        stream=True,
        stream_options={"include_usage": True},
    )
    answer = "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)
    history.append({"role": "assistant", "content": answer})
    return answer


# Traces with one `thread_id` are the turns of one thread.
conversation = {"metadata": {"thread_id": str(uuid.uuid4())}}
for question in ("Where is order 1042?", "Thank you!"):
    print(support(question, langsmith_extra=conversation))
