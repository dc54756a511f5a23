// The forms for evaluators and automations. The server renders each part; this asks it when to.

import "./days.js";
import { debounce, on, toast } from "./dom.js";
import { request, swap } from "./http.js";

export const form = document.getElementById("configure");

export function follows(part, changed) {
  const name = changed.getAttribute("name") ?? changed.dataset.rows ?? "";
  return part.dataset.follows.split(" ").includes(name.split(".")[0]);
}

// Live parts. Each has one request out at a time, so slow counts never pile up on the server.

const shown = new Map();

async function refill(part) {
  const html = await (await request(part.dataset.livePart, { form })).text();
  if (html === shown.get(part)) return;
  shown.set(part, html);
  const { activeElement } = document;
  const hadFocus = part.contains(activeElement);
  const scrolled = part.querySelector(".paths")?.scrollTop ?? 0;
  swap(part, html);
  part.querySelector(".paths")?.scrollTo(0, scrolled);
  if (hadFocus) document.getElementById(activeElement.id)?.focus();
}

for (const part of form.querySelectorAll("[data-live-part]")) {
  let isWanted = false;
  const refresh = async () => {
    isWanted = true;
    if (part.ariaBusy) return;
    part.ariaBusy = "true";
    while (isWanted) {
      isWanted = false;
      if (part.checkVisibility()) await refill(part).catch((error) => toast(error.message, "bad"));
    }
    part.ariaBusy = null;
  };
  const soon = debounce(refresh, 150);
  form.addEventListener(part.dataset.on, ({ target }) => follows(part, target) && soon());
  refresh();
}

// The form as a whole

let isUnsaved = false;

form.addEventListener("input", ({ target }) => {
  isUnsaved ||= target.type !== "hidden";
  const wrong = target.closest("[aria-invalid]");
  if (!wrong) return;
  wrong.ariaInvalid = null;
  (wrong.closest(".field") ?? wrong.parentElement).querySelector(":scope > .field-error")?.remove();
});

// In so long a form, Enter in a field should not save it.
on("keydown", "#configure input", (_, event) => event.key === "Enter" && event.preventDefault());
form.addEventListener("sent", () => (isUnsaved = false));
addEventListener("beforeunload", (event) => {
  const isSaving = form.querySelector(".configure-actions .primary").ariaBusy;
  if (isUnsaved && !isSaving) event.preventDefault();
});
