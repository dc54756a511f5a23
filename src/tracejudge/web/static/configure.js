// Configure Evaluator. The server reads the form and renders every part; this asks it when to.

import "./days.js";
import { debounce, on, toast } from "./dom.js";
import { clearErrors, showErrors } from "./forms.js";
import { Refusal, load, request, swap } from "./http.js";
import "./rows.js";

const form = document.getElementById("configure");
const field = (name) => form.elements.namedItem(name);

function follows(part, changed) {
  const name = changed.getAttribute("name") ?? changed.dataset.rows ?? "";
  return part.dataset.follows.split(" ").includes(name.split(".")[0]);
}

function announce(control) {
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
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

// The state

on("click", "[data-example]", ({ dataset }) => {
  field("example").value = dataset.example;
  announce(field("example"));
});

// A field goes where the cursor last was: in a template, or as a variable's whole path.
let lastEdited;
on("focusin", ".message textarea, [name$='.path']", (control) => (lastEdited = control));

on("click", "[data-path]", ({ dataset: { path } }) => {
  const hasCursor = lastEdited?.checkVisibility();
  const control = hasCursor ? lastEdited : [...form.querySelectorAll(".message textarea")].at(-1);
  let text = path;
  control.focus();
  if (control.matches("input")) {
    control.select();
  } else {
    if (!hasCursor) control.setSelectionRange(control.value.length, control.value.length);
    const gap = control.value.slice(0, control.selectionStart).endsWith("}") ? "\n" : "";
    text = gap + (field("state.format").value === "mustache" ? `{{${path}}}` : `{${path}}`);
  }
  // Unlike setRangeText, this can be undone.
  document.execCommand("insertText", false, text);
});

on("keydown", "[data-path]", (button, event) => {
  const next = { ArrowDown: button.nextElementSibling, ArrowUp: button.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

// Questions as rows or as JSON

const questions = document.getElementById("questions");
let rowsBehindJson;

on("change", "[data-respell]", async (group, { target: chosen }) => {
  const json = field("questions_json");
  const rows = [...questions.childNodes];
  try {
    if (chosen.value === "rows" && rowsBehindJson && json?.value === json?.defaultValue) {
      questions.replaceChildren(...rowsBehindJson);
    } else if (await load(questions, group.dataset.respell, { form })) {
      rowsBehindJson = json ? null : rows;
    }
    clearErrors(form);
  } catch (error) {
    field("questions_as").value = json ? "json" : "rows";
    report(error);
  }
});

// The test

const results = document.getElementById("test");
const waiting = document.getElementById("test-waiting");

on("click", "[data-test]", async (button) => {
  if (!waiting.hidden) return;
  const reveal = button.closest(".estimate") ? () => {} : () => results.closest(".step").scrollIntoView();
  // A mistake comes back sooner than this, and the page goes to that.
  const whenSlow = setTimeout(reveal, 700);
  waiting.hidden = false;
  button.ariaBusy = "true";
  try {
    await load(results, results.dataset.url, { form });
    results.classList.remove("stale");
    clearErrors(form);
    announce(field("speed"));
    reveal();
  } catch (error) {
    report(error);
  } finally {
    clearTimeout(whenSlow);
    waiting.hidden = true;
    button.ariaBusy = null;
  }
});

on("click", "[data-use-rate]", ({ dataset }) => {
  field("sampling_rate").value = dataset.useRate;
  announce(field("sampling_rate"));
  field("sampling_rate").focus();
});

function report(error) {
  if (!(error instanceof Refusal)) throw error;
  showErrors(form, error);
}

// The form as a whole

let isUnsaved = false;

form.addEventListener("input", ({ target }) => {
  isUnsaved ||= target.type !== "hidden";
  if (field("speed") && follows(results, target)) {
    results.classList.add("stale");
    field("speed").value = "";
  }
  const wrong = target.closest("[aria-invalid]");
  if (!wrong) return;
  wrong.ariaInvalid = null;
  (wrong.closest(".field") ?? wrong.parentElement).querySelector(":scope > .field-error")?.remove();
});

// In so long a form, Enter in a field should not create the evaluator.
on("keydown", "#configure input", (_, event) => event.key === "Enter" && event.preventDefault());
form.addEventListener("sent", () => (isUnsaved = false));
addEventListener("beforeunload", (event) => {
  const isSaving = form.querySelector(".configure-actions .primary").ariaBusy;
  if (isUnsaved && !isSaving) event.preventDefault();
});
