// Lists of rows in a form. A list is <div data-rows="NAME" data-template="KIND">, and its rows are
// copies of <template id="row-KIND">, in which "@" stands for the start of the row's field names.

import { on } from "./dom.js";

const NAMING = ["name", "data-rows", "data-field", "data-add-row"];
let added = 0;

function addRow(list, after = list.lastElementChild) {
  const row = document.getElementById(`row-${list.dataset.template}`).content.firstElementChild.cloneNode(true);
  const prefix = `${list.dataset.rows}.new${added++}`;
  for (const attribute of NAMING) {
    for (const element of row.querySelectorAll(`[${attribute}^="@"]`)) {
      element.setAttribute(attribute, prefix + element.getAttribute(attribute).slice(1));
    }
  }
  if (after) after.after(row);
  else list.append(row);
  focusRow(row);
  return row;
}

const focusRow = (row) => row.querySelector("input, textarea").focus();
const rowOf = (element) => element.closest("[data-rows] > *");
const adderOf = (list) => document.querySelector(`[data-add-row="${CSS.escape(list.dataset.rows)}"]`);

on("click", "[data-add-row]", ({ dataset }) => {
  const row = addRow(document.querySelector(`[data-rows="${CSS.escape(dataset.addRow)}"]`));
  if (dataset.type) row.querySelector(`[type=radio][value=${dataset.type}]`).checked = true;
});

on("click", "[data-remove-row]", (button) => {
  const row = rowOf(button);
  const list = row.parentElement;
  const neighbour = row.nextElementSibling ?? row.previousElementSibling;
  row.remove();
  if (neighbour) focusRow(neighbour);
  else adderOf(list).focus();
  for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, { bubbles: true }));
});

// Enter goes on to the next option or level, and adds one unless that is still blank.
on("keydown", ":is([data-template=option], [data-template=level]) :is(input, textarea)", (control, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  const row = rowOf(control);
  const next = row.nextElementSibling;
  if (next && !next.querySelector("input, textarea").value) focusRow(next);
  else addRow(row.parentElement, row);
});
