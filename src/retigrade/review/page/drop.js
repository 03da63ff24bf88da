// Photographs that are dropped onto the page, or picked with its button.

import { announce, complain, dismiss } from "./messages.js";
import { get } from "./server.js";
import { count } from "./words.js";

/** The files in what was dropped, with those in its folders. */
async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const each of entries) files.push(...(await filesIn(each)));
  }
}

async function send(files, onAdded) {
  const [visits, faults, from] = [[], [], location.hash];
  dismiss();
  for (const [i, file] of files.entries()) {
    announce(`Grading ${i + 1} of ${files.length}…`);
    const body = new FormData();
    body.append("file", file);
    try {
      visits.push((await get("/review/photographs", { method: "POST", body })).id);
    } catch (error) {
      faults.push(`${file.name}: ${error.message}`);
    }
  }
  announce(`Added ${count(visits.length, "photograph")}.`);
  // A grader who has moved on must not find another patient under their keys.
  if (visits.length && location.hash === from) await onAdded([...new Set(visits)]);
  if (faults.length) complain(...faults);
}

export function acceptPhotographs(onAdded) {
  const picker = document.querySelector("#files");
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  document.querySelector("#add").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    send([...picker.files], onAdded);
    picker.value = "";
  });
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(true);
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  document.addEventListener("drop", async (event) => {
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (!items.length) return;
    event.preventDefault();
    highlight(false);
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
    send((await Promise.all(found)).flat(), onAdded);
  });
}
