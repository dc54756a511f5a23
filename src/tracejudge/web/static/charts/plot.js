// Lines or stacked bars over time, in SVG. The plot is a link to whichever point is picked.

import { create } from "../dom.js";
import { timeTicks, valueTicks } from "./axes.js";
import { TICKS, basisOf, linkTo, paint, spanOf, valueOf } from "./formats.js";

const MARGIN = { top: 8, right: 4, bottom: 22 };
const DIGIT_WIDTH = 6.4;
const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

export function shape(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** For each bucket its points, from the lowest up. A bar's point spans from `base` to `top`. */
function columnsOf(view, buckets) {
  return buckets.edges.slice(1).map((_, bucket) => {
    const isStacked = view.shape === "bars";
    let base = 0;
    return view.series
      .filter(({ values }) => (isStacked ? values[bucket] : values[bucket] !== null))
      .map((series) => {
        const value = series.values[bucket];
        return isStacked ? { series, bucket, base, top: (base += value) } : { series, bucket, base: value, top: value };
      })
      .sort((one, other) => one.top - other.top);
  });
}

export class Plot {
  constructor(chart, view, buckets) {
    Object.assign(this, { chart, view, buckets, columns: columnsOf(view, buckets) });
    this.tip = create("div", { className: "plot-tip", role: "status", hidden: true });
    this.svg = shape("svg", { "aria-hidden": true });
    const ariaLabel = `${chart.title}: ${view.name} over time. The arrow keys pick a point, and Enter opens its runs.`;
    this.link = create("a", { className: "plot", tabIndex: 0, draggable: false, ariaLabel }, this.svg);
    this.element = create("div", { className: "plot-frame" }, this.link, this.tip);
    this.listen();
    new ResizeObserver(([{ contentRect }]) => contentRect.width && this.draw(contentRect)).observe(this.link);
  }

  draw({ width, height }) {
    const tops = this.columns.flat().map((point) => point.top);
    const { format } = this.view.series[0] ?? { format: "count" };
    const ticks = valueTicks(Math.min(0, ...tops), Math.max(this.view.top ?? 0, ...tops), format);
    const labels = ticks.map(TICKS[format]);
    const left = 8 + DIGIT_WIDTH * Math.max(4, ...labels.map((label) => label.length));
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    this.band = (right - left) / this.columns.length;
    this.x = (position) => left + position * this.band;
    this.y = (value) => bottom - ((bottom - MARGIN.top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);

    this.shade = shape("rect", { class: "shade", y: MARGIN.top, width: this.band, height: bottom - MARGIN.top });
    this.halo = shape("g", { class: "halo" });
    this.svg.replaceChildren(
      this.shade,
      ...ticks.flatMap((tick, n) => [
        shape("path", { class: tick ? "rule" : "rule zero", d: `M${left} ${Math.round(this.y(tick)) + 0.5}H${right}` }),
        shape("text", { x: left - 7, y: this.y(tick) + 4, "text-anchor": "end" }, labels[n]),
      ]),
      ...timeTicks(this.buckets, right - left).map(({ position, label }) => {
        const x = Math.min(this.x(position), width - (DIGIT_WIDTH * label.length) / 2);
        return shape("text", { x, y: height - 5, "text-anchor": "middle" }, label);
      }),
      ...this.view.series.map((series) => {
        const points = this.columns.flat().filter((point) => point.series === series);
        const marks = this.view.shape === "bars" ? points.map((point) => this.bar(point)) : this.line(points);
        return paint(shape("g", { class: "series" }, ...marks), series);
      }),
      this.halo,
    );
    this.pick(this.picked);
  }

  bar({ bucket, base, top }) {
    const width = Math.min(28, this.band * 0.76);
    const height = Math.max(1, this.y(base) - this.y(top) - (base ? 0.75 : 0));
    return shape("rect", { class: "mark", x: this.x(bucket + 0.5) - width / 2, y: this.y(top), width, height, rx: 1 });
  }

  dot({ bucket, top }, r) {
    return shape("circle", { class: "mark", cx: this.x(bucket + 0.5), cy: this.y(top), r });
  }

  /** Across buckets with no data, the line is dotted. */
  line(points) {
    const paths = { line: "", "line gap": "" };
    const at = ({ bucket, top }) => `${this.x(bucket + 0.5)} ${this.y(top)}`;
    const touch = (one, next) => one && next && next.bucket === one.bucket + 1;
    points.slice(1).forEach((point, n) => {
      paths[touch(points[n], point) ? "line" : "line gap"] += `M${at(points[n])}L${at(point)}`;
    });
    const isAlone = (point, n) => !touch(points[n - 1], point) && !touch(point, points[n + 1]);
    return [
      ...Object.entries(paths).map(([name, d]) => shape("path", { class: name, d })),
      ...points.map((point, n) => this.dot(point, isAlone(point, n) ? 2.75 : this.band > 11 ? 2 : 0.8)),
    ];
  }

  /** Fade every series but one, or none. */
  emphasise(series) {
    this.svg.querySelectorAll(".series").forEach((group, n) => {
      group.classList.toggle("faded", Boolean(series) && this.view.series[n] !== series);
    });
  }

  pick(point) {
    this.picked = point;
    this.tip.hidden = !point;
    this.shade.classList.toggle("shown", Boolean(point));
    this.halo.replaceChildren();
    if (!point) return this.link.removeAttribute("href");

    const { series: picked, bucket } = point;
    this.link.href = linkTo(picked, this.buckets, bucket);
    this.shade.setAttribute("x", this.x(bucket));
    this.halo.append(paint(this.view.shape === "bars" ? this.bar(point) : this.dot(point, 4.5), picked));
    const row = ({ series }) =>
      create(
        "div",
        { className: series === picked ? "picked" : "", ariaHidden: series !== picked },
        paint(create("i", { className: "swatch" }), series),
        create("span", { className: "truncate" }, series.label),
        create("b", {}, valueOf(series, bucket)),
        create("span", { className: "faint" }, basisOf(series, bucket, this.chart.noun)),
      );
    this.tip.replaceChildren(create("p", {}, spanOf(this.buckets, bucket)), ...this.columns[bucket].map(row).reverse());
    const spare = this.link.clientWidth - this.tip.offsetWidth;
    const after = this.x(bucket + 1) + 8;
    const before = this.x(bucket) - 8 - this.tip.offsetWidth;
    this.tip.style.left = `${after <= spare ? after : before >= 0 ? before : Math.max(0, spare / 2)}px`;
    this.tip.classList.toggle("below", after > spare && before < 0);
  }

  pointAt({ clientX, clientY }) {
    const frame = this.svg.getBoundingClientRect();
    const [x, y] = [clientX - frame.left, clientY - frame.top];
    const nearest = (items, distance) => items.toSorted((one, other) => distance(one) - distance(other))[0];
    const sideways = ([{ bucket }]) => Math.abs(this.x(bucket + 0.5) - x);
    const column = nearest(this.columns.filter((points) => points.length), sideways);
    if (!column || sideways(column) > Math.max(24, this.band / 2)) return undefined;
    return nearest(column, ({ base, top }) => Math.abs(clamp(y, this.y(top), this.y(base)) - y));
  }

  pointAfter(key) {
    const filled = this.columns.filter((points) => points.length);
    if (!this.picked) return filled.at(-1)?.at(-1);
    const here = this.columns[this.picked.bucket];
    if (key in STEPS) {
      const column = filled[clamp(filled.indexOf(here) + STEPS[key], 0, filled.length - 1)];
      return column.find((point) => point.series === this.picked.series) ?? column.at(-1);
    }
    return here[clamp(here.indexOf(this.picked) + (key === "ArrowUp" ? 1 : -1), 0, here.length - 1)];
  }

  listen() {
    const { link } = this;
    let isPreview = false;
    link.onpointermove = (event) => {
      const point = this.pointAt(event);
      if (event.pointerType !== "touch" && point !== this.picked) this.pick(point);
    };
    // With no hovering on a touch screen, one tap shows a point and a second opens it.
    link.onpointerdown = (event) => {
      const point = this.pointAt(event);
      isPreview = event.pointerType === "touch" && point !== this.picked;
      this.pick(point);
    };
    link.onclick = (event) => {
      if (isPreview) event.preventDefault();
      isPreview = false;
    };
    link.onpointerleave = (event) => event.pointerType === "touch" || this.pick();
    link.onfocus = () => link.matches(":focus-visible") && this.pick(this.picked ?? this.pointAfter());
    link.onblur = () => this.pick();
    link.onkeydown = (event) => {
      if (event.key === "Escape") this.pick();
      if (event.altKey || event.metaKey || !(event.key in STEPS || event.key.startsWith("Arrow"))) return;
      event.preventDefault();
      this.pick(this.pointAfter(event.key));
    };
  }
}
