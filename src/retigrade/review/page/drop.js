// Photographs that are dropped onto the page, or picked with its button.

import { hasUnsaved } from "./drafts.js";
import { refresh } from "./live.js";
import { go } from "./navigation.js";
import { post } from "./server.js";
import { announce, complain, state } from "./state.js";
import { count, joined } from "./words.js";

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

async function send(file) {
  const body = new FormData();
  body.append("file", file);
  try {
    return { file, ...(await post("/review/photographs", body)) };
  } catch (error) {
    // The server has not seen the name of a file that it refused for its size.
    const refused = { name: file.name, why: error.message };
    if (error.status !== 422) await post("/review/notices/refused", refused).catch(() => {});
    return { file, fault: error.message };
  }
}

export async function addPhotographs(files) {
  const [answers, { work, touched }] = [[], state];
  for (const [i, file] of files.entries()) {
    announce(`Grading ${i + 1} of ${files.length}…`);
    answers.push(await send(file));
  }
  const visits = [...new Set(answers.map((each) => each.id).filter(Boolean))];
  // A grader who has gone on working must not find another patient under their keys.
  const isIdle = work === state.work && (state.view !== "visit" || touched === state.touched);
  const wanted = visits.length === 1 ? `#/visit/${visits[0]}` : "#/";
  if (visits.length && isIdle && !hasUnsaved() && wanted !== state.address) await go(wanted);
  else await refresh();
  for (const { file, fault, set_aside } of answers) {
    if (fault) complain(`${file.name}: ${fault}`);
    if (set_aside) complain(`${file.name} is set aside (${set_aside}). It can be restored.`);
  }
  const known = answers.filter((each) => each.known).length;
  const added = answers.filter((each) => each.id && !each.known).length;
  const again = known && `${known} ${known === 1 ? "was" : "were"} on record already.`;
  announce(joined([`Added ${count(added, "photograph")}.`, again], " "));
}

export function acceptDrops() {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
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
    addPhotographs((await Promise.all(found)).flat());
  });
}
