"""OpenTelemetry, with OpenInference's instrumentor for the OpenAI SDK. No LangSmith SDK is used."""

import uuid

from local_settings import MODEL, MODEL_KEY, MODEL_URL, PROJECT, TRACEJUDGE_KEY, TRACEJUDGE_URL
from openai import OpenAI
from openinference.instrumentation import TracerProvider, using_session
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor

exporter = OTLPSpanExporter(f"{TRACEJUDGE_URL}/v1/traces", headers={"x-api-key": TRACEJUDGE_KEY})
provider = TracerProvider(resource=Resource.create({"openinference.project.name": PROJECT}))
provider.add_span_processor(BatchSpanProcessor(exporter))
OpenAIInstrumentor().instrument(tracer_provider=provider)

tracer = provider.get_tracer(__name__)
client = OpenAI(base_url=MODEL_URL, api_key=MODEL_KEY)
history = [{"role": "system", "content": "Order 1042 left the warehouse this morning."}]


@tracer.agent
def support(question: str) -> str:
    history.append({"role": "user", "content": question})
    answer = client.chat.completions.create(model=MODEL, messages=history).choices[0].message
    history.append({"role": "assistant", "content": answer.content})
    return answer.content


# OpenInference's session becomes tracejudge's thread.
with using_session(str(uuid.uuid4())):
    for question in ("Where is order 1042?", "Thank you!"):
        print(support(question))
provider.shutdown()
