// The twin of tests/ingest/traced_app.py.
import { Client } from "langsmith";
import { traceable } from "langsmith/traceable";

const oddities = { nul: "a\0b", half: "a\ud83db", nan: NaN, huge: 1e30, zh: "退款" };

const model = traceable(
  async () => ({
    choices: [{ message: { role: "assistant", content: "已发货。" } }],
    usage_metadata: { input_tokens: 7, output_tokens: 3, total_tokens: 10 },
  }),
  { name: "model", run_type: "llm" },
);

const lookUp = traceable(
  async () => {
    throw new Error("no such order");
  },
  {
    name: "look_up",
    run_type: "tool",
    extractAttachments: (inputs, receipt) => [{ receipt: ["image/png", receipt] }, inputs],
  },
);

async function answer({ question }) {
  await lookUp({ oddities }, new Uint8Array([0x89, 80, 78, 71, 13, 10, 0])).catch(() => {});
  const reply = await model({ messages: [{ role: "user", content: question }] });
  return reply.choices[0].message.content;
}

const support = (options) =>
  traceable(answer, { name: "support", metadata: { thread_id: "t1" }, tags: ["shop"], ...options });

if (!process.env.CASES) await support({})({ question: "我的订单呢?" });
for (const { url, project, way } of JSON.parse(process.env.CASES ?? "[]")) {
  const client = new Client({ apiUrl: url, autoBatchTracing: way !== "single" });
  await support({ client, project_name: project })({ question: "我的订单呢?" });
  await client.awaitPendingTraceBatches();
}
