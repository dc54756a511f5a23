// The endpoint form: presets fill it in, and notices follow what it says.

import { debounce, on } from "./dom.js";
import { load } from "./http.js";

const form = document.getElementById("endpoint");
const notices = document.getElementById("notices");
const result = document.getElementById("test-result");

const showNotices = () => load(notices, "/ui/settings/endpoint/notices", { form, quietly: true });
let suggestedName = "";

on("click", "[data-preset]", (button) => {
  for (const [name, value] of Object.entries(JSON.parse(button.dataset.preset))) {
    form.elements[name].value = value ?? "";
  }
  const { name } = form.elements;
  if (name.value === suggestedName || !name.value) name.value = suggestedName = button.textContent;
  form.dispatchEvent(new Event("input"));
});

form.addEventListener("input", () => result.replaceChildren());
result.addEventListener("swapped", () => result.scrollIntoView({ block: "nearest" }));
form.addEventListener("input", debounce(showNotices));
showNotices();
