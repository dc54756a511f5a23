// A run's or a thread's page: long texts, parts that load when opened, and answers on their way.

import { create, each, on, toast } from "./dom.js";
import { load, request } from "./http.js";

const BLOCK_LENGTH = 8000;
const POLL_MILLISECONDS = 1500;

const report = (refusal) => toast(refusal.message, "bad");

/** The browser lays out only the blocks in view. Each ends a line or a word, if one is near. */
function* blocksOf(text) {
  for (let start = 0; start < text.length; ) {
    let block = text.slice(start, start + BLOCK_LENGTH);
    if (start + block.length < text.length) {
      const ends = ["\n", " "].map((gap) => block.lastIndexOf(gap) + 1);
      const splitsPair = /[\ud800-\udbff]$/.test(block);
      block = block.slice(0, ends.find((end) => end > BLOCK_LENGTH / 2) ?? block.length - splitsPair);
    }
    yield create("div", {}, block);
    start += block.length;
  }
}

async function expand(link) {
  const shown = link.previousElementSibling;
  const text = await (await request(link.href)).text();
  const { scrollTop } = shown;
  shown.replaceChildren();
  for (const block of blocksOf(text)) shown.append(block);
  Object.assign(shown, { scrollTop, tabIndex: 0 }).focus({ preventScroll: true });
  link.replaceWith(create("a", { href: link.href, download: "text.txt", className: link.className }, "Download this text"));
}

on("click", "[data-passage]", (link, event) => {
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  expand(link).catch(report).finally(() => (link.ariaBusy = null));
});

on("toggle", "details[open]", (details) => {
  const part = details.querySelector("[data-lazy]:empty");
  if (part) load(part, part.dataset.lazy).catch(report);
});

const refresh = (panel) => load(panel, panel.dataset.answers, { quietly: true });

on("sent", "[data-answers]", (panel, { target }) => {
  toast(target.dataset.said ?? "Queued for the judge");
  refresh(panel).catch(report);
});

each("[data-changing]", async (answers) => {
  for (let pause = POLL_MILLISECONDS; answers.isConnected; pause = Math.min(pause * 1.1, 15_000)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden || !answers.isConnected) continue;
    try {
      await refresh(answers.parentElement);
    } catch (refusal) {
      if (refusal.status >= 400 && refusal.status < 500) return report(refusal);
    }
  }
});
