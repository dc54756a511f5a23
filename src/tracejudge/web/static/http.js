// Requests to our own server, and putting the fragments that it renders into the page.

import { toast } from "./dom.js";

/** The server's refusal. `fields` has messages by field name. */
export class Refusal extends Error {
  constructor({ message, fields = {} }, status = 0) {
    super(message);
    Object.assign(this, { fields, status });
  }
}

/**
 * GET `url`, or POST `form` (an element, FormData or object) or `file` to it.
 * Resolves to the Response, or throws a Refusal. A redirect is followed by the whole page.
 */
export async function request(url, { form, file, signal } = {}) {
  const headers = {
    "X-Requested-With": "fetch",
    "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
  };
  if (file) headers["Content-Type"] = "application/octet-stream";
  const body = file ?? (form && new URLSearchParams(form instanceof HTMLFormElement ? new FormData(form) : form));
  const method = body ? "POST" : "GET";
  const response = await fetch(url, { method, headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Refusal({ message: "The server cannot be reached." });
  });
  if (!response.ok) {
    const fallback = { message: `The server answered ${response.status}.` };
    throw new Refusal(await response.json().catch(() => fallback), response.status);
  }
  if (response.headers.has("X-Location")) {
    sessionStorage.setItem("notice", decodeURIComponent(response.headers.get("X-Notice")));
    location.assign(response.headers.get("X-Location"));
  }
  return response;
}

/** Replace what is inside `target` with HTML that our server rendered. */
export function swap(target, html) {
  target.innerHTML = html;
  target.querySelector("[autofocus]")?.focus();
  target.dispatchEvent(new Event("swapped", { bubbles: true }));
}

const loading = new WeakMap();
const loaded = new WeakMap();
const took = new WeakMap();

/**
 * Fill `target` from `url`, and resolve to whether it was filled. A later load into the same
 * target cancels this one, so replies never land out of order. A 204 leaves it as it is.
 */
export async function load(target, url, options = {}) {
  loading.get(target)?.abort();
  const controller = new AbortController();
  loading.set(target, controller);
  if (!options.quietly) target.ariaBusy = "true";
  try {
    const response = await request(url, { ...options, signal: controller.signal });
    if (response.status === 204) return false;
    const html = await response.text();
    // A poll that brings no news leaves the selection and the scrolling alone.
    if (options.quietly && html === loaded.get(target)) return false;
    loaded.set(target, html);
    swap(target, html);
    return true;
  } catch (error) {
    if (controller.signal.aborted) return false;
    throw error;
  } finally {
    if (!controller.signal.aborted) target.ariaBusy = null;
  }
}

/**
 * Refill `target` from `url` for as long as `marker` is in the page, except while it holds a match
 * of `inUse`. `pause` gives the milliseconds to wait, from how long the last refill took.
 */
export async function poll(target, url, { marker = target, pause, inUse }) {
  while (marker.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, pause(took.get(target) ?? 0)));
    if (document.hidden || target.ariaBusy || target.querySelector(inUse) || !marker.isConnected) continue;
    const began = performance.now();
    try {
      await load(target, url, { quietly: true });
    } catch (refusal) {
      // A server that is restarting comes back. A session or a page that is gone does not.
      if (refusal.status >= 400 && refusal.status < 500) return toast(refusal.message, "bad");
    }
    took.set(target, performance.now() - began);
  }
}
