// Shows the view that the address names.

import { fill } from "./dom.js";
import { acceptPhotographs } from "./drop.js";
import { listenForKeys, showKeys } from "./keys.js";
import { announce, complain, dismiss } from "./messages.js";
import { showQuality } from "./quality.js";
import { get } from "./server.js";
import { showVisit } from "./visit.js";
import { scaleOf } from "./words.js";
import { nextVisit, showWorklist } from "./worklist.js";

const main = document.querySelector("main");
const passed = new Set(); // visits left with "Next visit" since the worklist was last shown
let [leaving, onKey, scale] = [new AbortController(), null, null];

/** No key may reach the last patient while the next one loads. */
function leave() {
  leaving.abort();
  fill(main);
  onKey = null;
}

async function route() {
  leave();
  const { signal } = (leaving = new AbortController());
  const [, name, id] = location.hash.split("/");
  const view = { visit: showVisit, quality: showQuality }[name] ?? showWorklist;
  if (view === showWorklist) passed.clear();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (link.hash === "#/quality") === (view === showQuality) ? "page" : null;
  }
  function show(element, keys) {
    if (signal.aborted) return;
    fill(main, element).focus({ preventScroll: true });
    onKey = keys;
  }
  try {
    if (!scale) {
      const first = await get("/v1/model");
      const models = first.models ?? [first];
      const names = models.map((each) => each.model).join(", ");
      const oedema = models.some((each) => each.lesions) ? "" : ". Macular oedema is not assessed.";
      fill(document.querySelector("#model"), `Model ${names}${oedema}`);
      scale = scaleOf(first.task);
    }
    await view({ scale, signal, show, openNext }, id);
  } catch (error) {
    if (!signal.aborted) complain(error.message);
  }
}

function go(hash) {
  history.pushState(null, "", hash);
  return route();
}

async function openNext(after) {
  leave();
  dismiss();
  passed.add(after);
  const id = await nextVisit(passed).catch((error) => complain(error.message));
  if (id === null) announce("No further visit to review.");
  await go(id ? `#/visit/${id}` : "#/");
}

window.addEventListener("hashchange", dismiss);
window.addEventListener("hashchange", route);
window.addEventListener("unhandledrejection", ({ reason }) => complain(reason.message));
document.querySelector("#keys").addEventListener("click", showKeys);
listenForKeys((event) => onKey?.(event));
acceptPhotographs((visits) => go(visits.length === 1 ? `#/visit/${visits[0]}` : "#/"));
route();
