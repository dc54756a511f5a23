// Where the ticks go.

import { clockOf, dayOf, minuteOfDay, monthOf } from "./formats.js";

const LABEL_WIDTH = 68;
const MINUTE_STEPS = [1, 5, 10, 15, 30, 60, 120, 180, 360, 720];
const DURATION_UNITS = [3.6e9, 6e7];

/** Round values, evenly spaced, whose first and last take in `least` and `most`. */
export function valueTicks(least, most, format) {
  const unit = (format === "duration" && DURATION_UNITS.find((size) => most > size)) || 1;
  const span = (most - least || (format === "share" ? 0.04 : 1)) / unit;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const factors = power < 1 && format !== "duration" ? [1, 2, 2.5, 5, 10] : [1, 2, 5, 10];
  const round = unit * power * factors.find((factor) => 4 * factor * power >= span * 0.9999);
  const step = format === "count" ? Math.max(1, round) : round;
  const first = Math.floor(least / step);
  const last = Math.ceil((least + span * unit) / step - 1e-9);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

/** Each tick has a label and a position, counted in buckets. */
export function timeTicks({ edges, unit }, width) {
  const starts = edges.slice(0, -1).map((moment, position) => ({ moment, position }));
  const room = Math.max(2, Math.floor(width / LABEL_WIDTH));
  const thinned = (all) => all.filter((_, n) => n % Math.ceil(all.length / room) === 0);
  if (!/minute|hour/.test(unit)) {
    const name = /month|year/.test(unit) ? monthOf : dayOf;
    return thinned(starts).map(({ moment, position }) => ({ position: position + 0.5, label: name(moment) }));
  }
  const every = (minutes) => starts.filter(({ moment }) => minuteOfDay(moment) % minutes === 0);
  const ticks = MINUTE_STEPS.map(every).find((found) => found.length <= room) ?? thinned(every(1440));
  return ticks.map(({ moment, position }) => ({ position, label: (minuteOfDay(moment) ? clockOf : dayOf)(moment) }));
}
