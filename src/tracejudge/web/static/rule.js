// An evaluator's page: a log entry's details, and a backfill's estimate.

import "./days.js";
import { on, toast } from "./dom.js";
import { clearErrors, showErrors } from "./forms.js";
import { load } from "./http.js";

on("click", "[data-entry]", async ({ dataset }) => {
  try {
    await load(document.getElementById("entry-details"), dataset.entry);
    document.getElementById("entry").showModal();
  } catch (refusal) {
    toast(refusal.message, "bad");
  }
});

async function estimate({ isTimed = false } = {}) {
  const form = document.querySelector("[data-estimate]");
  const shown = document.getElementById("estimate");
  const values = new FormData(form);
  if (isTimed) values.set("timed", "on");
  try {
    await load(shown, form.dataset.estimate, { form: values });
    clearErrors(form);
  } catch (refusal) {
    shown.replaceChildren();
    showErrors(form, refusal, { focus: false });
  }
}

on("click", "[data-dialog=backfill]", () => estimate());
on("change", "[data-estimate] .day", () => estimate());
on("click", "[data-timed]", () => estimate({ isTimed: true }));
