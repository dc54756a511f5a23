// POST forms are sent in the background, so an error never clears what was typed.

import { create, debounce, on, toast } from "./dom.js";
import { Refusal, load, request } from "./http.js";

export function clearErrors(form) {
  form.querySelectorAll(".field-error, .form-error").forEach((note) => note.remove());
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
}

/** Each message goes to the element with that `data-field` or `name`; any other to the top. */
export function showErrors(form, { message, fields }, { focus = true } = {}) {
  clearErrors(form);
  const entries = Object.entries(fields);
  const placed = entries.filter(([name, text]) => showAtField(form, name, text));
  if (placed.length < Math.max(entries.length, 1)) {
    if (!form.matches(".stack")) return toast(message, "bad");
    form.prepend(create("div", { className: "notice bad form-error", role: "alert" }, message));
  }
  if (!focus) return;
  form.querySelector(".form-error, .field-error").scrollIntoView({ block: "nearest" });
  form.querySelector("[aria-invalid]")?.focus();
}

function showAtField(form, name, text) {
  const quoted = CSS.escape(name);
  const control =
    form.querySelector(`[data-field="${quoted}"]`) ??
    form.querySelector(`[name="${quoted}"]:not([type=hidden])`);
  if (!control) return false;
  control.ariaInvalid = "true";
  control.closest("details")?.setAttribute("open", "");
  const note = create("p", { className: "field-error", role: "alert" }, text);
  const field = control.closest(".field");
  if (field) field.append(note);
  else control.after(note);
  return true;
}

const sending = new WeakSet();

/** Run `action` with `button` busy, one at a time for each form, and show a refusal in the form. */
export async function send(form, button, action) {
  if (sending.has(form)) return;
  sending.add(form);
  if (button) button.ariaBusy = "true";
  try {
    await action();
    clearErrors(form);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    showErrors(form, error);
  } finally {
    sending.delete(form);
    if (button) button.ariaBusy = null;
  }
}

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const selector = button?.dataset.target ?? form.dataset.target;
  const target = selector && document.querySelector(selector);
  const options = { form: new FormData(form, button) };
  send(form, button, async () => {
    await (target ? load(target, url, options) : request(url, options));
    form.dispatchEvent(new Event("sent", { bubbles: true }));
  });
});

// A GET form with data-live="#id" refreshes that part of the page as it is typed in.
const refresh = debounce(async (form) => {
  const url = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
  try {
    if (await load(document.querySelector(form.dataset.live), url)) history.replaceState(null, "", url);
  } catch (error) {
    toast(error.message, "bad");
  }
}, 150);
on("input", "form[data-live]", refresh);
