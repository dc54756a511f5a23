// The OpenAI SDK under LangSmith's JavaScript SDK.
import { Client } from "langsmith";
import { traceable } from "langsmith/traceable";
import { wrapOpenAI } from "langsmith/wrappers/openai";
import OpenAI from "openai";

// Both SDKs would otherwise default to their hosted services.
const { env } = process;
if (!env.TRACEJUDGE_API_KEY) {
  console.error("Set TRACEJUDGE_API_KEY.");
  process.exit(1);
}
const client = new Client({
  apiUrl: env.TRACEJUDGE_URL || "http://127.0.0.1:8484",
  apiKey: env.TRACEJUDGE_API_KEY,
});
const openai = wrapOpenAI(
  new OpenAI({
    baseURL: env.MODEL_URL || "http://127.0.0.1:11434/v1",
    apiKey: env.MODEL_KEY || "none",
  }),
  { client },
);

const messages = [{ role: "system", content: "Order 1042 left the warehouse this morning." }];

const support = traceable(
  async (question) => {
    messages.push({ role: "user", content: question });
    const reply = await openai.chat.completions.create({
      model: env.MODEL || "qwen3.5:4b",
      messages: [...messages],
    });
    messages.push(reply.choices[0].message);
    return reply.choices[0].message.content;
  },
  {
    name: "support",
    client,
    tracingEnabled: true,
    project_name: env.EXAMPLE_PROJECT || "examples",
    // Traces with one `thread_id` are the turns of one thread.
    metadata: { thread_id: crypto.randomUUID() },
  },
);

for (const question of ["Where is order 1042?", "Thank you!"]) {
  console.log(await support(question));
}
await client.awaitPendingTraceBatches();
