// A day that is chosen in a form is sent as the moment when it begins in the viewer's zone.

import { on } from "./dom.js";

on("formdata", "form", (form, { formData }) => {
  for (const input of form.querySelectorAll("input.day")) {
    const start = new Date(`${input.value}T00:00`);
    if (!Number.isNaN(start.getTime())) formData.set(input.name, start.toISOString());
  }
});
