// The server reads a file as it arrives, so how much has been sent is how far the import is.

import { create } from "./dom.js";
import { Refusal, swap } from "./http.js";

const STOPPED = "Stopped. What had been read is kept, and importing the file again adds the rest.";

const form = document.getElementById("import");
const { files, project, dates, judge, stop } = form.elements;
const receipts = document.getElementById("receipts");

/** Resolves to the receipt's HTML. `fetch` cannot report on an upload. */
function upload(url, file, bar, signal) {
  const xhr = new XMLHttpRequest();
  xhr.open("POST", url);
  xhr.setRequestHeader("Content-Type", "application/octet-stream");
  xhr.setRequestHeader("X-Requested-With", "fetch");
  xhr.setRequestHeader("X-CSRF-Token", document.querySelector("meta[name=csrf-token]").content);
  xhr.upload.onprogress = ({ loaded, total }) => (bar.value = total ? loaded / total : 1);
  signal.onabort = () => xhr.abort();
  return new Promise((resolve, reject) => {
    xhr.onloadend = () => {
      if (xhr.status === 200) resolve(xhr.responseText);
      else reject(new Refusal({ message: signal.aborted ? STOPPED : failureOf(xhr) }));
    };
    xhr.send(file);
  });
}

function failureOf(xhr) {
  if (!xhr.status) return "The server cannot be reached, or the file has changed since it was chosen.";
  try {
    return JSON.parse(xhr.responseText).message;
  } catch {
    return `The server answered ${xhr.status}.`;
  }
}

async function importOne(url, file, signal) {
  const bar = create("progress", { value: 0, ariaLabel: `Importing ${file.name}` });
  const outcome = create("div", { className: "stack" }, bar);
  receipts.append(create("section", { className: "stack tight" }, create("h2", {}, file.name), outcome));
  try {
    swap(outcome, await upload(url, file, bar, signal));
  } catch (refusal) {
    outcome.replaceChildren(create("div", { className: "notice bad", role: "alert" }, refusal.message));
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!stop.hidden) return;
  const query = new URLSearchParams({ project: project.value, dates: dates.value, judge: judge.checked });
  const controller = new AbortController();
  stop.onclick = () => controller.abort();
  stop.hidden = false;
  receipts.replaceChildren();
  for (const file of [...files.files]) {
    if (!controller.signal.aborted) await importOne(`/ui/import?${query}`, file, controller.signal);
  }
  stop.hidden = true;
  // A browser refuses to send a file that has been mended since it was chosen.
  files.value = "";
});

addEventListener("beforeunload", (event) => stop.hidden || event.preventDefault());
