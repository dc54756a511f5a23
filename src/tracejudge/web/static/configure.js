// Configure Evaluator. The server reads the form and renders every part; this asks it when to.

import { on } from "./dom.js";
import { clearErrors, showErrors } from "./forms.js";
import { Refusal, load } from "./http.js";
import { follows, form } from "./long_form.js";
import "./rows.js";

const field = (name) => form.elements.namedItem(name);

function announce(control) {
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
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

form.addEventListener("input", ({ target }) => {
  if (field("speed") && follows(results, target)) {
    results.classList.add("stale");
    field("speed").value = "";
  }
});
