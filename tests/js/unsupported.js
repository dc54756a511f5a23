// Prints what each call that tracejudge does not support gave or threw.
import { Client } from "langsmith";

const client = new Client({ apiUrl: process.env.URL, apiKey: process.env.KEY });
const calls = [
  () => client.getPrompt("greeting"),
  () => client.promptExists("greeting"),
  () => client.shareRun(crypto.randomUUID()),
  () => client.createPresignedFeedbackToken(crypto.randomUUID(), "thumbs"),
];
for (const call of calls) console.log(JSON.stringify(await call().catch(String)));
