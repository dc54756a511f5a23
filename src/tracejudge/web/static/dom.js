// Small helpers for every page's script.

/** Handle an event on whatever matches `selector`, now or after a swap. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  }, { capture: type === "toggle" });
}

/** Set up each element that matches `selector`, now and in every fragment swapped in. */
export function each(selector, setUp) {
  document.querySelectorAll(selector).forEach((element) => setUp(element));
  document.addEventListener("swapped", ({ target }) => {
    target.querySelectorAll(selector).forEach((element) => setUp(element));
  });
}

export function create(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function debounce(action, milliseconds = 250) {
  let timer;
  return (...args) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...args);
  };
}

export function toast(text, tone = "") {
  const shelf = document.getElementById("toasts");
  const note = create("div", { className: `toast ${tone}` }, text);
  // Opening it anew puts it above any dialog.
  shelf.togglePopover(false);
  shelf.togglePopover(true);
  shelf.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 8000 : 3500);
}
