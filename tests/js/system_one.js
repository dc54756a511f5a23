import { choice, noul, score, TypeSafeClient } from "@typesafe-ai/sdk";

const client = new TypeSafeClient({ baseURL: process.env.BASE_URL, apiKey: process.env.API_KEY });
const request = {
  state: { document: "I was charged twice. Please fix this now!" },
  questions: {
    urgent: noul("Is it urgent?"),
    topic: choice("What is it about?", { billing: null, technical: "A fault in the product" }),
    mood: score("How upset is the writer?", ["calm", "irritated", "furious"]),
  },
};

const reply = await client.systemOne(request);
const models = await client.models.list();
const error = await client.systemOne({ ...request, model: "nobody" }).catch((thrown) => thrown);
console.log(JSON.stringify({ reply, models, error: { status: error.status, message: error.message } }));
