// The frame around every view, and the page's start. state.js says how the parts fit together.

import { appointments } from "./appointments.js";
import { asideList } from "./aside.js";
import { hasUnsaved } from "./drafts.js";
import { acceptDrops, addPhotographs } from "./drop.js";
import { empty, html, render } from "./html.js";
import { listenForKeys, showKeys } from "./keys.js";
import { keepFresh } from "./live.js";
import { changeGrader, followAddress, route } from "./navigation.js";
import { quality } from "./quality.js";
import { leaveDesk } from "./server.js";
import { followScroll, noteSight } from "./sight.js";
import { complain, drawWith, state, update } from "./state.js";
import { visit, visitKey } from "./visit.js";
import { joined } from "./words.js";
import { worklist, worklistKey } from "./worklist.js";

const VIEWS = { worklist, visit, quality, appointments, aside: asideList };
const KEYS = { worklist: worklistKey, visit: visitKey };

function masthead() {
  const link = (view, href, text, key) =>
    html`<a href=${href} data-key=${key} aria-current=${state.view === view ? "page" : null}>${text}</a>`;
  function onChange({ target }) {
    addPhotographs([...target.files]);
    target.value = "";
  }
  const pick = () => document.querySelector("#files").click();
  const name = state.grader ? `Grader: ${state.grader}` : "Enter your name";
  return html`
    <header class="masthead">
      <span class="brand"><img src="/page/icon.svg" alt="" width="24" height="24" />retigrade</span>
      <nav aria-label="Pages">
        ${link("worklist", "#/", "Worklist", "w")}
        ${link("appointments", "#/appointments", "Appointments")}
        ${link("quality", "#/quality", "Quality assurance", "q")}
      </nav>
      <button data-key="a" onClick=${pick}>Add photographs</button>
      <input id="files" type="file" multiple hidden onChange=${onChange} />
      <button id="grader" data-key="g" onClick=${changeGrader}>
        ${state.hasAccount ? `Sign out: ${state.grader}` : name}
      </button>
      <button id="keys" data-key="?" onClick=${showKeys}>Keys</button>
    </header>
  `;
}

function alerts() {
  const lines = [state.data && state.fault, ...state.alerts.values()].filter(Boolean);
  const dismiss = () => update({ alerts: new Map() });
  return html`
    <div id="alert" role="alert">
      ${lines.length > 0 && html`<div>${lines.map((line) => html`<p>${line}</p>`)}</div>`}
      ${state.alerts.size > 0 && html`<button onClick=${dismiss}>Dismiss</button>`}
    </div>
  `;
}

function footer() {
  const names = state.models.map((each) => each.model).join(", ");
  const oedema = state.models.some((each) => each.lesions)
    ? ""
    : "Macular oedema is not assessed. ";
  const unassessed = joined(
    state.models.map(
      ({ name, thresholds: { not_assessed } }) =>
        not_assessed && `Not assessed by ${name}: ${not_assessed.join(", ")}`,
    ),
  );
  return html`
    <footer>
      <p>
        <span>Research software, not a medical device.</span>
        <span id="status" role="status">${state.status}</span>
        <span id="model" title=${names}>${names && `${oedema}Model ${names}`}</span>
      </p>
      ${unassessed && html`<p id="unassessed">${unassessed}</p>`}
    </footer>
  `;
}

function content() {
  if (state.data) return VIEWS[state.view](state.data);
  return state.fault && empty("Nothing can be shown", state.fault);
}

function page() {
  if (state.signingIn) return null;
  const main = html`<main tabindex="-1" inert=${state.leaving} onScroll=${followScroll}>
    <div key=${state.view}>${content()}</div>
  </main>`;
  return [masthead(), alerts(), main, footer()];
}

drawWith(() => {
  render(page(), document.querySelector("#frame"));
  noteSight();
});
for (const kind of ["keydown", "pointerdown", "wheel"]) {
  window.addEventListener(kind, () => (state.touched = Date.now()), { capture: true });
}
window.addEventListener("hashchange", followAddress);
window.addEventListener("resize", noteSight);
window.addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
window.addEventListener("pagehide", leaveDesk);
window.addEventListener("unhandledrejection", (event) => {
  if (event.reason.status !== undefined) event.preventDefault(); // a refusal, and no defect
  complain(event.reason.message, "refusal");
});
listenForKeys((pressed, event) => KEYS[state.view]?.(pressed, event));
acceptDrops();
route();
keepFresh();
