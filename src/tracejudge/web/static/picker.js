// A destination is added in another tab. It shows in the form on the way back, already ticked.

import { request } from "./http.js";

const boxesIn = (picker) => [...picker.querySelectorAll("input")];

addEventListener("focus", async () => {
  const page = await request(location.href).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(page, "text/html").querySelector("[data-picker]");
  const shown = document.querySelector("[data-picker]");
  const ticks = new Map(boxesIn(shown).map(({ value, checked }) => [value, checked]));
  if (!fresh || boxesIn(fresh).every(({ value }) => ticks.has(value))) return;
  for (const box of boxesIn(fresh)) box.checked = ticks.get(box.value) ?? true;
  shown.replaceWith(fresh);
});
