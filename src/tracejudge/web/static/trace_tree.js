// A trace's tree. Only the rows in view are in the document, so its size does not matter.

import { debounce, on, toast } from "./dom.js";
import { load } from "./http.js";

const ROW_HEIGHT = 30;
const SPARE_ROWS = 10;
const DEEPEST_INDENT = 9;
const FLAWS = {
  orphan: "Its parent is not in this trace",
  cycle: "It is named as its own ancestor",
};

const tree = document.getElementById("tree");
const sheet = tree.firstElementChild;
const parts = document.getElementById("tree-parts").content;
const search = document.querySelector(".tree-tools input");
const count = document.getElementById("tree-count");
const total = count.textContent;
const nodes = linked(JSON.parse(document.getElementById("tree-nodes").textContent));
const byId = new Map(nodes.map((node) => [node.id, node]));

let selected = byId.get(tree.dataset.selected);
let listed = nodes;
let rows = new Map();

/** The server lists them depth first. */
function linked(all) {
  const path = [{ children: [] }];
  for (const node of all) {
    const siblings = path[node.depth].children;
    Object.assign(node, { parent: path[node.depth], children: [], position: siblings.push(node) });
    path[node.depth + 1] = node;
  }
  return all;
}

function makeRow(node) {
  const row = parts.firstElementChild.cloneNode(true);
  const part = (name) => row.querySelector(`.${name}`);
  Object.assign(row, { id: `run-${node.id}`, href: `/ui/runs/${node.id}`, ariaLevel: node.depth + 1 });
  Object.assign(row, { ariaPosInSet: node.position, ariaSetSize: node.parent.children.length });
  row.dataset.id = node.id;
  row.classList.add(node.status);
  const icons = [...parts.querySelectorAll(".run-type")];
  const icon = icons.find(({ title }) => title === node.type) ?? parts.querySelector(".chain");
  part("twisty").after(Object.assign(icon.cloneNode(true), { title: node.type }));
  Object.assign(part("name"), { textContent: node.name || "unnamed", title: node.name });
  Object.assign(part("flaw"), { textContent: node.flaw, title: FLAWS[node.flaw] ?? "", hidden: !node.flaw });
  part("failed").hidden = node.status !== "error";
  part("judged").hidden = !node.hasFeedback;
  part("took").textContent = node.took;
  const bar = { left: `min(${node.from}%, 100% - 2px)`, width: `${node.to - node.from}%` };
  Object.assign(part("timing").firstElementChild.style, bar);
  return row;
}

function draw() {
  sheet.style.height = `${listed.length * ROW_HEIGHT}px`;
  const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const inView = listed.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  rows = new Map(inView.map((node) => [node, rows.get(node) ?? makeRow(node)]));
  inView.forEach((node, index) => {
    const row = rows.get(node);
    row.style.top = `${(first + index) * ROW_HEIGHT}px`;
    row.style.setProperty("--depth", search.value ? 0 : Math.min(node.depth, DEEPEST_INDENT));
    row.ariaSelected = node === selected;
    row.ariaExpanded = node.children.length && !search.value ? !node.isFolded : null;
  });
  sheet.replaceChildren(...rows.values());
  tree.setAttribute("aria-activedescendant", rows.get(selected)?.id ?? "");
}

/** The runs that match the search, or else those that no fold hides. */
function relist() {
  const wanted = search.value.toLowerCase();
  for (const node of nodes) node.isHidden = node.parent.isFolded || node.parent.isHidden;
  const matches = ({ name, type, status }) => `${name} ${type} ${status}`.toLowerCase().includes(wanted);
  listed = nodes.filter(wanted ? matches : (node) => !node.isHidden);
  count.textContent = wanted ? `${listed.length.toLocaleString()} of ${total}` : total;
  draw();
}

function reveal() {
  const top = Math.max(0, listed.indexOf(selected)) * ROW_HEIGHT;
  tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + ROW_HEIGHT - tree.clientHeight));
  draw();
}

// Holding an arrow key down loads only the run that it stops on.
const showSelected = debounce(async () => {
  const [pane, path] = [document.getElementById("run"), `/ui/runs/${selected.id}`];
  try {
    if (!(await load(pane, `${path}/details`))) return;
    history.replaceState(null, "", path);
    if (pane.getBoundingClientRect().top < 0) pane.scrollIntoView();
  } catch (refusal) {
    toast(refusal.message, "bad");
  }
}, 40);

function select(node) {
  if (!node?.id || node === selected) return;
  selected = node;
  reveal();
  showSelected();
}

function fold(node, isFolded) {
  node.isFolded = isFolded;
  relist();
  if (selected.isHidden) select(node);
}

const step = (by) => select(listed[Math.max(0, Math.min(listed.indexOf(selected) + by, listed.length - 1))]);
const screenful = () => Math.floor(tree.clientHeight / ROW_HEIGHT);
const KEYS = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(screenful()),
  PageUp: () => step(-screenful()),
  Home: () => select(listed[0]),
  End: () => select(listed.at(-1)),
  ArrowRight: () => (selected.isFolded ? fold(selected, false) : select(selected.children[0])),
  ArrowLeft: () =>
    selected.children.length && !selected.isFolded ? fold(selected, true) : select(selected.parent),
};

tree.addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
tree.addEventListener("scroll", draw);
addEventListener("resize", draw);

on("click", ".tree-row", (row, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const node = byId.get(row.dataset.id);
  tree.focus({ preventScroll: true });
  if (event.target.closest(".twisty")) fold(node, !node.isFolded);
  else select(node);
});

search.addEventListener("input", () => {
  for (let above = selected.parent; above; above = above.parent) above.isFolded = false;
  relist();
  reveal();
});
search.addEventListener("keydown", (event) => {
  if (!["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  tree.focus();
  select(listed[0]);
});

relist();
reveal();
