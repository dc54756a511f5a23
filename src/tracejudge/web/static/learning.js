// The report card, the Learning tab, and the edit form's comparison.

import { each, on } from "./dom.js";
import { send } from "./forms.js";
import { Refusal, load, poll, request } from "./http.js";

// While work is under way its region holds a [data-refresh], and is refilled from there.

on("input", "[data-region] form", (form) => (form.dataset.edited = ""));

each("[data-refresh]", (marker) =>
  poll(marker.closest("[data-region]"), marker.dataset.refresh, {
    marker,
    // A card of many labels takes the server a while, which it also needs for the work itself.
    pause: (took) => Math.max(1000, 5 * took),
    inUse: "[data-edited], :is(input, select):focus, :focus-visible, [open], [aria-busy]",
  }),
);

on("submit", "[data-upload]", (form, event) => {
  event.preventDefault();
  const [file] = form.elements.file.files;
  const receipt = document.getElementById("receipt");
  const query = new URLSearchParams({ key: form.elements.key?.value ?? "" });
  send(form, event.submitter, async () => {
    receipt.replaceChildren();
    if (file.size > form.dataset.mostMib * 2 ** 20) {
      throw new Refusal({ message: `The file is over the limit of ${form.dataset.mostMib} MiB.` });
    }
    receipt.innerHTML = await (await request(`${form.dataset.upload}?${query}`, { file })).text();
    // A browser refuses to send a file that has been mended since it was chosen.
    form.elements.file.value = "";
    await load(document.getElementById("card"), location.href);
  });
});

const comparison = document.getElementById("comparison");

on("click", "[data-compare]", (button) => {
  const form = button.closest("form");
  send(form, button, async () => {
    await load(comparison, button.dataset.compare, { form });
    comparison.classList.remove("outdated");
  });
});

comparison?.closest("form").addEventListener("input", ({ target }) => {
  const isWording = /^(judge|state|questions)/.test(target.getAttribute("name") ?? target.dataset.rows ?? "");
  if (isWording && comparison.hasChildNodes()) comparison.classList.add("outdated");
});
