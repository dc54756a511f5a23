// What every page does, driven by attributes in its markup.

import { each, on, toast } from "./dom.js";
import "./forms.js";
import { poll } from "./http.js";
import "./times.js";

// Theme

function showTheme() {
  for (const button of document.querySelectorAll("[data-theme-choice]")) {
    button.ariaPressed = button.dataset.themeChoice === document.documentElement.dataset.theme;
  }
}
on("click", "[data-theme-choice]", ({ dataset }) => {
  localStorage.setItem("theme", dataset.themeChoice);
  document.documentElement.dataset.theme = dataset.themeChoice;
  showTheme();
});
showTheme();

// Dialogs and menus

on("click", "[data-dialog]", ({ dataset }) => document.getElementById(dataset.dialog).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "[data-back]", () => history.back());

const openMenus = () => document.querySelectorAll(".menu[open]");
for (const type of ["click", "focusin"]) {
  document.addEventListener(type, (event) => {
    for (const menu of openMenus()) menu.open = event.composedPath().includes(menu);
  });
}
on("toggle", ".menu[open]", (menu) => {
  const panel = menu.querySelector(".menu-panel");
  panel.style.translate = "";
  const overflow = panel.getBoundingClientRect().right + 8 - document.documentElement.clientWidth;
  if (overflow > 0) panel.style.translate = `${-overflow}px`;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    for (const menu of openMenus()) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  } else if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    const search = document.querySelector("input[type=search]");
    if (search) event.preventDefault();
    search?.focus();
  }
});

// A click anywhere on a row follows its .row-link.

on("click", "tr", (row, event) => {
  const link = row.querySelector(".row-link");
  const isOwnControl = event.target.closest("a, button, input, label, summary, dialog");
  if (!link || isOwnControl || String(getSelection())) return;
  if (event.ctrlKey || event.metaKey) open(link.href);
  else link.click();
});

// data-copy copies its own value, or else the <pre> beside it.

on("click", "[data-copy]", async (button) => {
  const block = button.parentElement.querySelector("pre");
  // Browsers have no clipboard API on plain HTTP, but for loopback.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy || block.textContent);
    toast("Copied");
  } else if (block) {
    getSelection().selectAllChildren(block);
    toast("Selected. Copy it with the keyboard.");
  } else {
    prompt("Copy this:", button.dataset.copy);
  }
});

// data-poll="URL" refills its element every data-every seconds, while the page is in view.

each("[data-poll]", (element) =>
  poll(element, element.dataset.poll, {
    pause: () => 1000 * (element.dataset.every ?? 2),
    inUse: ":focus-visible, dialog[open], .menu[open]",
  }),
);

const notice = sessionStorage.getItem("notice");
sessionStorage.removeItem("notice");
if (notice) toast(notice);
