// Makes a dataset and runs an experiment on it. Prints their ids and what it read back.
import { Client } from "langsmith";
import { evaluate } from "langsmith/evaluation";

const { SERVER_URL, SERVER_KEY, DATASET_ID } = process.env;
const client = new Client({ apiUrl: SERVER_URL, apiKey: SERVER_KEY });
const log = console.log;
console.log = () => {};

const [first] = await client.createExamples(
  [1, 2, 3].map((n) => ({
    dataset_id: DATASET_ID,
    inputs: { n },
    outputs: { double: 0 },
    attachments: { note: { mimeType: "text/plain", data: new TextEncoder().encode("hi") } },
  })),
);
for await (const example of client.listExamples({ datasetId: DATASET_ID })) {
  await client.updateExample({ id: example.id, outputs: { double: example.inputs.n * 2 } });
}

const results = await evaluate(({ n }) => ({ double: n === 3 ? 7 : n * 2 }), {
  client,
  data: client.listExamples({ datasetId: DATASET_ID }),
  numRepetitions: 2,
  evaluators: [
    ({ outputs, referenceOutputs }) => ({
      key: "exact",
      score: outputs.double === referenceOutputs.double,
    }),
  ],
  summaryEvaluators: [({ runs }) => ({ key: "rows", score: runs.length })],
});
await client.awaitPendingTraceBatches();

const { attachments } = await client.readExample(first.id);
log(JSON.stringify({ experiment: results.experimentName, attachments }));
