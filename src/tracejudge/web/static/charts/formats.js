// Numbers and times as the charts write them.

const numeric = (options) => new Intl.NumberFormat("en-US", options).format;
const threeDigits = numeric({ maximumSignificantDigits: 3 });
const compact = numeric({ notation: "compact", maximumSignificantDigits: 3 });
const scientific = numeric({ notation: "scientific" });
const twoPlaces = numeric({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const percent = numeric({ style: "percent", maximumFractionDigits: 1 });
const smallPercent = numeric({ style: "percent", maximumSignificantDigits: 2 });
export const number = numeric();

function duration(micros) {
  const units = [[3.6e9, "h"], [6e7, "min"], [1e6, "s"]];
  const [size, unit] = units.find(([size]) => micros >= size) ?? [1e3, "ms"];
  return micros ? `${threeDigits(micros / size)} ${unit}` : "0";
}

const share = (value) => (value < 0.001 ? smallPercent : percent)(value);
export const short = (value) => (Math.abs(value) < 1e15 ? compact : scientific)(value);
const score = (value) => (value === 0 || (Math.abs(value) >= 0.01 && Math.abs(value) < 1e6) ? twoPlaces : short)(value);

const VALUES = { count: number, number: score, share, duration };
export const TICKS = { count: short, number: short, share, duration };

export function valueOf(series, place) {
  const value = series.values[place];
  return value === null ? "–" : VALUES[series.format](value);
}

/** How many entries a value rests on. */
export function basisOf(series, place, noun) {
  const count = series.counts[place];
  if (series.format === "count") return "";
  if (series.out_of) return `${number(count)} of ${number(series.out_of[place])}`;
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const timely = (options) => new Intl.DateTimeFormat(undefined, options);
const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
export const dayOf = timely(DAY).format;
export const clockOf = timely(CLOCK).format;
export const monthOf = timely({ year: "numeric", month: "short" }).format;
const weekday = timely({ weekday: "short", year: "numeric", ...DAY });
const days = timely({ year: "numeric", ...DAY });
const moments = timely({ ...DAY, ...CLOCK });

export const minuteOfDay = (moment) => 60 * new Date(moment).getHours() + new Date(moment).getMinutes();

export function spanOf({ edges, unit }, bucket) {
  const [start, end] = edges.slice(bucket, bucket + 2);
  if (minuteOfDay(start) || minuteOfDay(end)) {
    return `${moments.format(start)} – ${(dayOf(start) === dayOf(end - 1) ? clockOf : moments.format)(end)}`;
  }
  return unit === "day" ? weekday.format(start) : days.formatRange(start, end - 1);
}

/** The address of the runs behind a bucket. The place after the last bucket is the whole range. */
export function linkTo(series, { edges }, place) {
  const span = place < edges.length - 1 ? edges.slice(place, place + 2) : [edges[0], edges.at(-1)];
  const [from, to] = span.map((moment) => new Date(moment).toISOString());
  const url = new URL(series.url, location.href);
  // A thread may go on after its feedback, so the times join the filter's `and`, not the range.
  const opened = url.searchParams.get("thread_filter")?.slice(0, -1);
  const times = opened
    ? { thread_filter: `${opened}, gte(feedback_time, "${from}"), lt(feedback_time, "${to}"))` }
    : { from, to };
  for (const [name, value] of Object.entries(times)) url.searchParams.set(name, value);
  return url.href;
}

/** Give an element a series' colour. Levels of a score are shades of one hue. */
export function paint(element, { tone }) {
  const [, level] = tone.match(/^level-(.*)/) ?? [];
  const shade = `color-mix(in oklab, var(--level-high) ${100 * level}%, var(--level-low))`;
  element.style.setProperty("--tone", level ? shade : `var(--${tone})`);
  return element;
}
