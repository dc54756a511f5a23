// Works a review queue, and prints what it read back.
import { Client, Langsmith } from "langsmith";

const { SERVER_URL, SERVER_KEY, RUN_IDS } = process.env;
const client = new Client({ apiUrl: SERVER_URL, apiKey: SERVER_KEY });
const newer = new Langsmith({ baseURL: SERVER_URL, apiKey: SERVER_KEY });
const name = crypto.randomUUID();

async function each(pages, field) {
  const values = [];
  for await (const entry of pages) values.push(entry[field]);
  return values;
}

await client.createFeedbackConfig({ feedbackKey: name, feedbackConfig: { type: "continuous", min: 1, max: 5 } });
const { id } = await client.createAnnotationQueue({ name, rubricItems: [{ feedback_key: name }] });
await client.updateAnnotationQueue(id, { description: "checked" });
await client.addRunsToAnnotationQueue(id, RUN_IDS.split(","));
const runs = await each(client.listRunsFromAnnotationQueue(id), "id");
await client.deleteRunFromAnnotationQueue(id, (await client.getRunFromAnnotationQueue(id, 0)).queue_run_id);
const seen = {
  listed: await each(client.listAnnotationQueues({ name }), "description"),
  rubric: (await client.readAnnotationQueue(id)).rubric_items.map((item) => item.feedback_config.feedback_config.type),
  runs,
  size: (await client.getSizeFromAnnotationQueue(id)).size,
  items: await each(newer.annotationQueues.items.list(id, { status: "open" }), "run_id"),
};
await client.deleteFeedbackConfig(name);
await client.deleteAnnotationQueue(id);
console.log(JSON.stringify(seen));
