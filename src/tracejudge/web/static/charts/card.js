// One chart: its title, a choice of views, the plot or its table, and a legend with totals.

import { create } from "../dom.js";
import { basisOf, linkTo, paint, short, spanOf, valueOf } from "./formats.js";
import { Plot } from "./plot.js";

const MOST_BUTTONS = 3;

export const idOf = (chart) => JSON.stringify([location.pathname, chart.kind, chart.title, chart.on_threads]);

export function card(chart, buckets) {
  // Which view it shows, and whether as a table, outlasts new numbers and a visit to the runs.
  const chosen = JSON.parse(sessionStorage.getItem(idOf(chart))) ?? {};
  const current = () => chart.views.find((view) => view.name === chosen.view) ?? chart.views[0];

  const body = create("div", { className: "chart-body" });
  function draw() {
    const view = current();
    const plot = chosen.asTable ? undefined : new Plot(chart, view, buckets);
    body.replaceChildren(plot?.element ?? table(chart, view, buckets), legend(chart, view, buckets, plot));
    toggle.ariaPressed = Boolean(chosen.asTable);
  }
  function choose(change) {
    sessionStorage.setItem(idOf(chart), JSON.stringify(Object.assign(chosen, change)));
    draw();
  }

  const toggle = create(
    "button",
    { className: "button small quiet icon-only", title: "Show as a table", ariaLabel: `Show ${chart.title} as a table` },
    document.getElementById("table-icon").content.cloneNode(true),
  );
  toggle.onclick = () => choose({ asTable: !chosen.asTable });
  const picker = viewPicker(chart, current(), (view) => choose({ view }));
  const element = create(
    "article",
    { className: "card chart" },
    create("header", {}, heading(chart), create("div", { className: "chart-controls" }, picker, toggle)),
    chart.question ? create("p", { className: "hint truncate", title: chart.question }, chart.question) : "",
    chart.warning ? create("p", { className: "hint text-warning" }, chart.warning) : "",
    body,
  );
  element.dataset.chart = idOf(chart);
  if (chart.kind !== "traces") element.dataset.chartKey = chart.title;
  draw();
  return element;
}

function heading({ title, type, on_threads: onThreads }) {
  const badges = [type === "noul" ? "yes or no" : type, onThreads && "threads"].filter(Boolean);
  return create(
    "div",
    { className: "chart-heading" },
    create("h3", { className: "truncate", title }, title),
    ...badges.map((text) => create("span", { className: "badge" }, text)),
  );
}

function viewPicker({ title, views }, current, pick) {
  const ariaLabel = `View of ${title}`;
  if (views.length === 1) return "";
  if (views.length > MOST_BUTTONS || views.some(({ name }) => name.length > 14)) {
    const options = views.map((view) => new Option(view.name, view.name, false, view === current));
    return create("select", { ariaLabel, onchange: ({ target }) => pick(target.value) }, ...options);
  }
  const buttons = views.map((view) => create("button", { ariaPressed: view === current }, view.name));
  buttons.forEach((pressed, n) => {
    pressed.onclick = () => {
      for (const button of buttons) button.ariaPressed = button === pressed;
      pick(views[n].name);
    };
  });
  return create("div", { className: "segmented", role: "group", ariaLabel }, ...buttons);
}

function legend({ noun }, view, buckets, plot) {
  const whole = buckets.edges.length - 1;
  const sizeOf = ({ format, out_of: outOf, counts }) => (format === "count" ? "" : `n=${short((outOf ?? counts)[whole])}`);
  const entry = (series) => {
    const title = [series.label, basisOf(series, whole, noun)].filter(Boolean).join(": ");
    const link = create(
      "a",
      { href: linkTo(series, buckets, whole), title },
      paint(create("i", { className: "swatch" }), series),
      create("span", { className: "truncate" }, series.label),
      create("b", {}, valueOf(series, whole)),
      view.is_split ? create("span", { className: "faint nowrap" }, sizeOf(series)) : "",
    );
    link.onpointerenter = link.onfocus = () => plot?.emphasise(series);
    link.onpointerleave = link.onblur = () => plot?.emphasise();
    return link;
  };
  return create("div", { className: "legend", role: "group", ariaLabel: "Over the whole range" }, ...view.series.map(entry));
}

/** The latest bucket first, without the empty ones. */
function table({ title, noun }, { name, series }, buckets) {
  const cell = (one, bucket) => {
    const value = valueOf(one, bucket);
    const link = { href: linkTo(one, buckets, bucket), title: basisOf(one, bucket, noun) };
    return create("td", { className: "number" }, one.counts[bucket] ? create("a", link, value) : value);
  };
  const row = (bucket) =>
    create("tr", {}, create("th", { scope: "row", className: "nowrap" }, spanOf(buckets, bucket)), ...series.map((one) => cell(one, bucket)));
  const filled = [...buckets.edges.slice(1).keys()].filter((bucket) => series.some((one) => (one.out_of ?? one.counts)[bucket]));
  const heads = series.map(({ label }) => create("th", { scope: "col", className: "number" }, label));
  return create(
    "div",
    { className: "table-frame chart-table", role: "region", tabIndex: 0, ariaLabel: `${title}: ${name}` },
    create(
      "table",
      {},
      create("thead", {}, create("tr", {}, create("th", { scope: "col" }, "Time"), ...heads)),
      create("tbody", {}, ...filled.reverse().map(row)),
    ),
  );
}
