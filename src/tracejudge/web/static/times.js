// Times in the viewer's zone, and the custom part of the time-range control.

import { each, on, toast } from "./dom.js";

const formatter = (options) => new Intl.DateTimeFormat(undefined, options);
const DAY = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const thisYear = formatter({ ...DAY, ...CLOCK, second: "2-digit" });
const otherYear = formatter({ year: "numeric", ...DAY, ...CLOCK });
const full = formatter({ year: "numeric", ...DAY, ...CLOCK, second: "2-digit", timeZoneName: "short" });
const date = formatter({ year: "numeric", ...DAY });
const relative = new Intl.RelativeTimeFormat("en");
const UNITS = { day: 86400, hour: 3600, minute: 60 };

const STYLES = {
  full: full.format,
  date: date.format,
  short: (moment) =>
    (moment.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(moment),
  relative(moment) {
    const seconds = (moment - Date.now()) / 1000;
    if (Math.abs(seconds) > 30 * UNITS.day) return date.format(moment);
    for (const [unit, size] of Object.entries(UNITS)) {
      if (Math.abs(seconds) >= size) return relative.format(Math.trunc(seconds / size), unit);
    }
    return seconds > 5 ? "in under a minute" : "just now";
  },
};

function localise(element) {
  const moment = new Date(element.dateTime);
  element.textContent = STYLES[element.dataset.style](moment);
  element.title = full.format(moment);
}

/** A moment as the value of a datetime-local input. */
function localInputValue(moment) {
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function applyRange(section) {
  const url = new URL(section.dataset.customRange, location.href);
  for (const input of section.querySelectorAll("input")) {
    if (input.value) url.searchParams.set(input.dataset.side, new Date(input.value).toISOString());
  }
  const [from, to] = ["from", "to"].map((side) => url.searchParams.get(side));
  if (from && to && from >= to) toast("The time range must start before it ends.", "bad");
  else location.assign(url);
}

each("time[data-style]", localise);
setInterval(() => document.querySelectorAll("time[data-style=relative]").forEach(localise), 30_000);

each("input[data-moment]", (input) => {
  if (input.dataset.moment) input.value = localInputValue(new Date(input.dataset.moment));
});
on("click", "[data-custom-range] button", (button) => applyRange(button.parentElement));
on("keydown", "[data-custom-range]", (section, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  applyRange(section);
});
