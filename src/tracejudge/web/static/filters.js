// The filter builder: rows that are read from a filter's text, and written back to it.

import { each, on } from "./dom.js";
import { request } from "./http.js";

const fieldsOf = new WeakMap();
let rowsMade = 0;

const textInput = (filter) => filter.querySelector(".filter-line > input");
const partsOf = (row) =>
  Object.fromEntries([...row.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));

async function ask(filter, what, query) {
  const params = new URLSearchParams({ of: filter.dataset.filter, ...query });
  return (await request(`/ui/filters/${what}?${params}`)).json();
}

function say(filter, problem = "") {
  Object.assign(filter.querySelector(".filter-builder [role=alert]"), { textContent: problem, hidden: !problem });
}

function offer(list, pairs) {
  list.replaceChildren(...pairs.map(([value, label]) => new Option(label, value)));
}

/** Show the parts that the row's field and test take, and suggest what the project has. */
function fit(row, chosenOperator = partsOf(row).operator.value) {
  const { field, key, operator, value } = partsOf(row);
  const { operators, path, hint, seen } = fieldsOf.get(row.closest(".filter"))[field.value];
  offer(operator, Object.entries(operators));
  if (chosenOperator in operators) operator.value = chosenOperator;
  operator.hidden = !operator.length;
  key.hidden = !path;
  value.hidden = operator.value.endsWith("exists");
  value.placeholder = hint || "value";
  offer(key.list, seen.map(([name]) => [name]));
  offer(value.list, (new Map(seen).get(path ? key.value : "") ?? []).map((text) => [text]));
}

function addRow(filter, condition = {}) {
  const row = filter.querySelector("template").content.firstElementChild.cloneNode(true);
  const parts = partsOf(row);
  row.querySelectorAll("datalist").forEach((list, index) => {
    list.id = `filter-list-${rowsMade++}`;
    (index ? parts.value : parts.key).setAttribute("list", list.id);
  });
  offer(parts.field, Object.entries(fieldsOf.get(filter)).map(([name, { label }]) => [name, label]));
  for (const [name, text] of Object.entries(condition)) parts[name].value = text;
  filter.querySelector(".filter-rows").append(row);
  fit(row, condition.operator);
  return row;
}

/** Until the rows have been read again, applying them would lose the filter. */
function clear(filter) {
  filter.querySelector(".filter-rows").replaceChildren();
  filter.querySelector("fieldset").disabled = true;
  say(filter);
}

async function open(filter) {
  let conditions = [];
  const text = textInput(filter).value;
  try {
    if (!fieldsOf.has(filter)) {
      fieldsOf.set(filter, await ask(filter, "fields", { project_id: filter.dataset.project }));
    }
    conditions = await ask(filter, "conditions", { text });
  } catch (refusal) {
    say(filter, refusal.message);
    if (!fieldsOf.has(filter)) return;
    conditions = [{ field: "expression", value: text }];
  }
  filter.querySelector(".filter-rows").replaceChildren();
  for (const condition of conditions.length ? conditions : [{}]) addRow(filter, condition);
  filter.querySelector("fieldset").disabled = false;
  filter.querySelector("select").focus();
}

async function apply(filter) {
  const conditions = [...filter.querySelectorAll(".filter-row")]
    .map((row) => Object.entries(partsOf(row)).filter(([, part]) => !part.hidden))
    .map((parts) => Object.fromEntries(parts.map(([name, part]) => [name, part.value])))
    .filter(({ key, value }) => key || value !== "");
  const input = textInput(filter);
  try {
    input.value = await ask(filter, "text", { conditions: JSON.stringify(conditions) });
  } catch (refusal) {
    return say(filter, refusal.message);
  }
  input.focus();
  for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
  if ("submit" in input.dataset) input.form.requestSubmit();
}

on("toggle", ".filter .menu", (menu) => (menu.open ? open : clear)(menu.closest(".filter")));
on("input", ".filter-row :is(select, [data-part=key])", (part) => fit(part.parentElement));
on("click", "[data-filter-add]", (button) => addRow(button.closest(".filter")).firstElementChild.focus());
on("click", "[data-filter-apply]", (button) => apply(button.closest(".filter")));
on("click", "[data-filter-remove]", (button) => {
  button.closest(".filter").querySelector("[data-filter-add]").focus();
  button.parentElement.remove();
});
// The browser's own button clears the text without an `inputType`.
on("input", ".filter [data-submit]", (input, event) => {
  if (event.isTrusted && !input.value && input.defaultValue && !event.inputType) input.form.requestSubmit();
});
on("formdata", "form:has([data-submit])", (_, { formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
on("keydown", ".filter-row input", (input, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  apply(input.closest(".filter"));
});

// The server counts code points, and an input counts UTF-16 units.
each(".filter [data-error-at]", (input) => {
  const at = [...input.value].slice(0, input.dataset.errorAt).join("").length;
  input.focus();
  input.setSelectionRange(at, at);
});
