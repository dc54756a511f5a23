// The review page: one key press for each question. An item is saved when its last is answered.

import { on, toast } from "./dom.js";
import { load } from "./http.js";

const stage = document.getElementById("review");
const control = (key) => document.querySelector(`.page-actions [data-press="${key}"]`);

/** The item on show: its prompts, the one being asked, and `answers` as [index, answer] pairs. */
let sheet = null;
const finished = [];
let isMoving = false;

async function move(form) {
  isMoving = true;
  try {
    await load(stage, `${stage.dataset.queue}/review`, { form });
  } catch (refusal) {
    toast(refusal.message, "bad");
    const isGone = refusal.status === 404 && Object.keys(form).length > 0;
    if (isGone) await move({});
    return false;
  } finally {
    isMoving = false;
  }
  const { item, heldUntil } = stage.querySelector("[data-item]")?.dataset ?? {};
  const prompts = [...stage.querySelectorAll(".prompt")];
  sheet = item ? { item, heldUntil, prompts, answers: new Map(), at: 0 } : null;
  scrollTo(0, 0);
  draw();
  return true;
}

function draw() {
  control("u").disabled = !finished.length && !sheet?.answers.size;
  control("s").disabled = !sheet;
  sheet?.prompts.forEach((prompt, index) => {
    const answer = sheet.answers.get(index);
    prompt.ariaCurrent = index === sheet.at ? "true" : null;
    for (const option of optionsOf(prompt)) option.ariaPressed = option.value === answer;
    const shown = optionsOf(prompt).find(({ value }) => value === answer) ?? (answer === undefined && judgedOf(prompt));
    const badge = prompt.querySelector(".given");
    const text = shown ? shown.querySelector(".option-text").firstChild.textContent : answer;
    badge.textContent = answer === "" ? "no label" : (text ?? "");
    badge.classList.toggle("good", Boolean(answer) && shown === judgedOf(prompt));
    badge.classList.toggle("warning", Boolean(answer) && shown !== judgedOf(prompt));
  });
  document.activeElement.blur();
  asked()?.querySelector(".typed")?.focus({ preventScroll: true });
}

const asked = () => sheet?.prompts[sheet.at];
const optionsOf = (prompt) => [...prompt.querySelectorAll(".option")];
const judgedOf = (prompt) => optionsOf(prompt).find((option) => "judged" in option.dataset);
const isRequired = (prompt) => "required" in prompt.dataset;

function ask(index) {
  sheet.at = index;
  draw();
  asked()?.scrollIntoView({ block: "nearest" });
}

function answer(value) {
  if (value === "" && isRequired(asked())) return toast("This one needs an answer.");
  sheet.answers.delete(sheet.at);
  sheet.answers.set(sheet.at, value);
  askNext();
}

function askNext() {
  const open = [...sheet.prompts.keys()].filter((index) => !sheet.answers.has(index));
  if (open.length) return ask(open.find((index) => index > sheet.at) ?? open[0]);
  const answers = [...sheet.answers].map(([index, value]) => {
    const { key, revision } = sheet.prompts[index].dataset;
    return [key, value, Number(revision)];
  });
  finish({ complete: sheet.item, answers: JSON.stringify(answers) });
}

async function finish(form) {
  const { item, answers } = sheet;
  if (!(await move(form))) return;
  finished.push({ item, answers, wasSkipped: Boolean(form.skip) });
  draw();
}

function takeBackLast() {
  const index = [...sheet.answers.keys()].at(-1);
  sheet.answers.delete(index);
  ask(index ?? 0);
}

async function undo() {
  if (sheet?.answers.size) return takeBackLast();
  const last = finished.pop();
  if (!last || !(await move({ undo: last.item }))) return draw();
  sheet.answers = last.answers;
  if (last.wasSkipped) ask(0);
  else takeBackLast();
}

function confirm() {
  if (!asked()) return askNext();
  const typed = asked().querySelector(".typed");
  if (typed) return typed.reportValidity() && answer(typed.value.trim());
  const option = asked().querySelector(".found") ?? judgedOf(asked());
  if (option) answer(option.value);
}

function confirmRest() {
  sheet.prompts.forEach((prompt, index) => {
    if (judgedOf(prompt) && !sheet.answers.has(index)) sheet.answers.set(index, judgedOf(prompt).value);
  });
  askNext();
}

function step(by) {
  const index = sheet.at + by;
  if (sheet.prompts[index]) ask(index);
}

const ACTIONS = {
  Enter: confirm,
  a: confirmRest,
  x: () => asked() && answer(""),
  s: () => finish({ skip: sheet.item }),
  j: () => step(1),
  k: () => step(-1),
  "/": () => asked()?.querySelector("[type=search]")?.focus(),
};

function actionOf(key) {
  if (key === "u") return undo;
  const option = asked() && optionsOf(asked()).find(({ dataset }) => dataset.hotkey === key);
  return option ? () => answer(option.value) : sheet && ACTIONS[key];
}

function inField(field, event) {
  if (event.key === "Escape") field.blur();
  if (event.key === "Enter" && !event.isComposing && !event.repeat && !isMoving) {
    if (!field.matches("[type=search]") || !field.value || asked().querySelector(".found")) confirm();
  }
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by || !field.matches("[type=search]")) return;
  event.preventDefault();
  const shown = optionsOf(asked()).filter(({ hidden }) => !hidden);
  highlight(shown[shown.indexOf(asked().querySelector(".found")) + by] ?? shown[0]);
}

// On the window and first, so that "/" finds this question's field rather than the page's first.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches(".prompt input")) return inField(event.target, event);
  if (event.key === "Enter" && event.target.matches("a, button, summary")) return;
  const action = actionOf(event.key.length === 1 ? event.key.toLowerCase() : event.key);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  // A key that is held down, or pressed before the item shows, would label what nobody has read.
  if (!event.repeat && !isMoving) action();
}, { capture: true });

function highlight(option) {
  asked().querySelector(".found")?.classList.remove("found");
  option?.classList.add("found");
  option?.scrollIntoView({ block: "nearest" });
}

on("input", ".prompt [type=search]", ({ value }) => {
  const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ").trim();
  const words = plain(value).split(" ");
  const options = optionsOf(asked());
  for (const option of options) {
    const text = plain(option.querySelector(".option-text").textContent);
    option.hidden = !words.every((word) => text.includes(word));
  }
  const exact = options.find((option) => plain(option.value) === plain(value));
  highlight(value ? (exact ?? options.find(({ hidden }) => !hidden)) : null);
});

on("click", ".option", ({ value }) => isMoving || answer(value));
on("click", ".prompt > header", ({ parentElement }) => ask(sheet.prompts.indexOf(parentElement)));
on("click", "[data-press]", ({ dataset }) => isMoving || actionOf(dataset.press)?.());
on("click", "[data-move]", ({ dataset }) => move(dataset.move ? { [dataset.move]: true } : {}));

addEventListener("pagehide", () => {
  if (!sheet) return;
  const csrf = document.querySelector("meta[name=csrf-token]").content;
  navigator.sendBeacon(`${stage.dataset.queue}/release`, new URLSearchParams({ csrf, held_until: sheet.heldUntil }));
});
addEventListener("pageshow", ({ persisted }) => persisted && move({}));

move({});
