// The Charts tab: fetches the numbers for the viewer's choices and zone, and keeps them current.

import { create, debounce, on, toast } from "../dom.js";
import { request } from "../http.js";
import { card, idOf } from "./card.js";
import { number } from "./formats.js";

const board = document.getElementById("charts");
const form = document.getElementById("chart-choices");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const DEFAULTS = { split: "", threshold: "0.5", q: "" };

let shown = "";
let loading;
let timer;

async function refresh({ quietly = false } = {}) {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const query = new URLSearchParams([...new FormData(form), ["zone", zone]]);
  const began = performance.now();
  if (!quietly) board.ariaBusy = "true";
  try {
    const reply = await (await request(`${board.dataset.numbers}?${query}`, { signal })).text();
    if (!quietly || reply !== shown) show(JSON.parse((shown = reply)), quietly);
  } catch (error) {
    if (signal.aborted) return;
    // A server that is restarting comes back. A session or a project that is gone does not.
    const isFinal = error.status >= 400 && error.status < 500;
    if (!quietly || isFinal) toast(error.message, "bad");
    if (isFinal) return;
  } finally {
    if (!signal.aborted) board.ariaBusy = null;
  }
  // An open page takes at most a twentieth of the server's time.
  timer = setTimeout(poll, Math.max(2000, 20 * (performance.now() - began)));
}

function poll() {
  if (document.hidden) timer = setTimeout(poll, 1000);
  else refresh({ quietly: true });
}

/** In a quiet refresh, a chart that the viewer is at is left alone until they move on. */
function fill(grid, charts, buckets, quietly) {
  const cards = [...grid.children];
  const areTheSame = String(cards.map(({ dataset }) => dataset.chart)) === String(charts.map(idOf));
  if (!quietly || !areTheSame) return grid.replaceChildren(...charts.map((chart) => card(chart, buckets)));
  cards.forEach((old, n) => {
    if (old.querySelector(".plot:hover, .chart-table:hover, :focus-visible")) shown = "";
    else old.replaceWith(card(charts[n], buckets));
  });
}

function show({ charts = [], edges, unit, more_keys: moreKeys, rows_behind: rowsBehind }, quietly) {
  const states = new Set(charts.map((chart) => chart.kind));
  const hasFeedback = charts.some((chart) => chart.kind !== "traces");
  if (rowsBehind) states.add("behind");
  else if (!hasFeedback) states.add(form.q.value ? "no-match" : charts.length ? "no-feedback" : "nothing");
  if (charts.length) states.add("drawn");
  if (moreKeys) states.add("more");
  if (states.has("judge") && form.split.value === "version") states.add("by-version");
  for (const part of board.querySelectorAll("[data-when]")) {
    part.hidden = !states.has(part.dataset.when);
    const grid = part.querySelector(".chart-grid");
    if (grid) fill(grid, charts.filter((chart) => chart.kind === part.dataset.when), { edges, unit }, quietly);
  }
  document.getElementById("rows-behind").textContent = rowsBehind ? `Up to ${number(rowsBehind)} rows to go` : "";
  document.getElementById("chart-times").textContent = `Each point is ${/^\d/.test(unit) ? "" : "one "}${unit}, in the time zone ${zone}.`;
}

/** Put the choices in the address, and in every link and form that leads back to this page. */
function remember() {
  const chosen = (address) => {
    const url = new URL(address, location.href);
    for (const [name, usual] of Object.entries(DEFAULTS)) {
      if (form[name].value === usual) url.searchParams.delete(name);
      else url.searchParams.set(name, form[name].value);
    }
    return url;
  };
  history.replaceState(null, "", chosen(location.href));
  for (const link of form.querySelectorAll("a")) link.href = chosen(link.href);
  for (const other of document.querySelectorAll("[data-keeps-choices]")) other.action = chosen(other.action);
  const { dataset } = form.querySelector("[data-custom-range]");
  dataset.customRange = chosen(dataset.customRange);
}

function choose() {
  remember();
  refresh();
}
on("change", "#chart-choices select", choose);
on("input", "#chart-choices [type=search]", debounce(choose));
on("submit", "#chart-choices", (_, event) => event.preventDefault());

on("click", "[data-dialog=splits]", async () => {
  const shelf = document.getElementById("split-suggestions");
  const found = await (await request(shelf.dataset.url)).json();
  const suggestion = ([key, values]) =>
    create(
      "button",
      { type: "button", className: "button small", onclick: () => (shelf.closest("form").key.value = key) },
      create("span", { className: "truncate" }, key),
      create("span", { className: "faint" }, `${values} values`),
    );
  shelf.replaceChildren(...Object.entries(found).slice(0, 12).map(suggestion));
});

refresh();
