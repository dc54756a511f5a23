// The alert form's changing fields, and the chart of when an alert would have fired.

import { valueTicks } from "./charts/axes.js";
import { TICKS, clockOf, dayOf } from "./charts/formats.js";
import { shape } from "./charts/plot.js";
import { create, debounce, each } from "./dom.js";
import { Refusal, load } from "./http.js";

const ALWAYS = ["name", "description", "destinations", "measure", "filter", "window_seconds"];
const LIMITS = {
  threshold: ["operator", "type", "threshold"],
  change: ["operator", "type", "threshold_multiplier", "baseline_ago_seconds", "baseline_seconds", "min_count"],
};
const week = document.getElementById("week");

async function showWeek(url, form) {
  try {
    await load(week, url, { form });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const isUnfinished = Object.values(error.fields).includes("Fill this in.");
    const text = isUnfinished ? "Fill in the form to see when it would have fired." : error.message;
    week.replaceChildren(create("p", { className: isUnfinished ? "muted" : "text-bad" }, text));
  }
}

/** A field that does not apply is disabled too, so it is not sent. */
function showFields(form) {
  const { measure, type, feedback_key: key } = form.elements;
  const { fields, unit } = measure.selectedOptions[0].dataset;
  const limits = measure.value.startsWith("evaluator_silence") ? [] : LIMITS[type.value];
  const shown = new Set([...ALWAYS, ...fields.split(" "), ...limits]);
  // An evaluator's key has either options or scores. Any other may have both.
  const options = new Map(Object.entries(JSON.parse(form.dataset.keys))).get(key.value);
  const absent = !options ? [] : options.length ? ["score_at_least", "score_at_most"] : ["feedback_value"];
  if (["", "judge"].includes(form.elements.feedback_kind.value)) absent.forEach((name) => shown.delete(name));
  document.getElementById("options").replaceChildren(...(options ?? []).map((value) => create("option", { value })));
  for (const control of form.querySelectorAll(":is(input, select)[name]:not([type=hidden])")) {
    control.disabled = control.closest(".field, .check").hidden = !shown.has(control.name);
  }
  form.querySelector("[for=threshold]").textContent = unit ? `Threshold (${unit})` : "Threshold";
}

each("form[data-preview]", (form) => {
  const refresh = debounce(() => showWeek(form.dataset.preview, form), 300);
  const typed = new Set();
  form.addEventListener("input", ({ target }) => {
    typed.add(target.name);
    if (target.name === "measure" && "new" in form.dataset) {
      // 25 suits a share, and would keep an alert on a count silent.
      const usual = JSON.parse(target.selectedOptions[0].dataset.usual);
      for (const name of ["threshold", "min_count"]) {
        if (!typed.has(name)) form.elements[name].value = usual[name] ?? "";
      }
    }
    showFields(form);
    if (!["name", "description", "destinations"].includes(target.name)) refresh();
  });
  showFields(form);
  showWeek(form.dataset.preview, form);
});
each("[data-week]", ({ dataset }) => showWeek(dataset.week));

function draw(svg, { points, periods, format, scale }, { width, height }) {
  const amounts = points.flatMap(([, , , ...pair]) => pair.filter((n) => n !== null).map((n) => n * scale));
  const ticks = valueTicks(Math.min(0, ...amounts), Math.max(...amounts), format);
  const [left, top, bottom] = [52, 8, height - 22];
  const [since, until] = [points[0][0], points.at(-1)[1]];
  const x = (moment) => left + ((width - left) * (moment - since)) / (until - since);
  const y = (amount) => bottom - ((bottom - top) * (amount - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const band = (className, start, end, ...children) =>
    shape("rect", { class: className, x: x(start), y: top, width: Math.max(2, x(end) - x(start)), height: bottom - top }, ...children);
  // Each point is level across its stretch, and the line breaks where there is no data.
  const line = (className, column) => {
    const steps = points.map((point, n) => {
      const move = (points[n - 1]?.[column] ?? null) === null ? "M" : "L";
      return point[column] === null ? "" : `${move}${x(point[0])} ${y(point[column] * scale)}H${x(point[1])}`;
    });
    return shape("path", { class: className, d: steps.join("") });
  };
  const when = (moment) => `${dayOf(moment / 1000)} ${clockOf(moment / 1000)}`;
  const marks = Math.max(1, Math.floor(width / 150));
  svg.replaceChildren(
    ...periods.map(([start, end]) => band("firing", start, end)),
    ...ticks.flatMap((tick) => [
      shape("path", { class: tick ? "rule" : "rule zero", d: `M${left} ${Math.round(y(tick)) + 0.5}H${width}` }),
      shape("text", { x: left - 7, y: y(tick) + 4, "text-anchor": "end" }, TICKS[format](tick)),
    ]),
    ...Array.from({ length: marks + 1 }, (_, n) => {
      const moment = since + ((until - since) * n) / marks;
      const anchor = n === 0 ? "start" : n === marks ? "end" : "middle";
      return shape("text", { x: x(moment), y: height - 5, "text-anchor": anchor }, when(moment));
    }),
    line("threshold", 4),
    line("line", 3),
    ...points.map(([start, end, count, value]) => {
      const said = value === null ? "too little data" : TICKS[format](value * scale);
      return band("stretch", start, end, shape("title", {}, `${when(start)}: ${said}, counted ${count}`));
    }),
  );
}

each("[data-chart]", (frame) => {
  const svg = shape("svg", { role: "img", "aria-label": "The value over time, against the threshold" });
  frame.append(create("div", { className: "plot" }, svg));
  const chart = JSON.parse(frame.dataset.chart);
  new ResizeObserver(([{ contentRect }]) => contentRect.width && draw(svg, chart, contentRect)).observe(frame);
});
