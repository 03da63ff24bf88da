// One visit: the eyes side by side, the right one on the left as in the clinic.

import { itemOf } from "./drafts.js";
import { eyeColumn } from "./eye.js";
import { below } from "./history.js";
import { classes, html, key } from "./html.js";
import { toggleLayers } from "./layers.js";
import { openLetter, openReport } from "./letters.js";
import { openNext } from "./navigation.js";
import { save } from "./reviewing.js";
import { activate, ordered, toReview } from "./sight.js";
import { state } from "./state.js";
import { pan, placeOf, toggleLook } from "./viewer.js";
import { AWAITS, EYES, badge, bearer, capital, count, day, joined } from "./words.js";

const PANS = {
  arrowleft: [0.1, 0],
  arrowright: [-0.1, 0],
  arrowup: [0, 0.1],
  arrowdown: [0, -0.1],
};

function title(visit) {
  const { reviewed, photographs, others, details } = visit;
  let progress = AWAITS[visit.awaits] ?? "Reviewed";
  if (reviewed < photographs)
    progress = `${reviewed} of ${count(photographs, "photograph")} reviewed`;
  const facts = joined([
    bearer(visit),
    day(visit),
    visit.camera,
    details?.doctor,
    progress,
    others.length > 0 && count(others.length, "other visit"),
    visit.reason && capital(visit.reason),
  ]);
  return html`
    <div class="title">
      <h1>${visit.patient ?? "No patient"}</h1>
      ${badge(visit.outcome)}
      <p class="quiet" title=${facts}>${facts}</p>
    </div>
  `;
}

function tools(visit) {
  const { look } = state.work;
  const toggle = (text, shortcut, pressed, onClick) => html`
    <button aria-pressed=${pressed} data-key=${shortcut.toLowerCase()} onClick=${onClick}>
      ${text}${key(shortcut)}
    </button>
  `;
  const hasLesions = state.models.some((each) => each.lesions);
  const isWithheld = visit.items.some((item) => item.blinded);
  return html`
    <div class="tools">
      ${hasLesions && toggle("Lesions", "M", state.layers.on, toggleLayers)}
      ${toggle("Red-free", "F", look.redFree, () => toggleLook("redFree"))}
      ${toggle("Evidence", "E", look.evidence, () => toggleLook("evidence"))}
      <button disabled=${isWithheld} onClick=${openReport}>Report</button>
      <button data-key="l" onClick=${openLetter}>Letter${key("L")}</button>
      <button id="next" class=${visit.items.some(toReview) ? "" : "primary"} data-key="n" onClick=${openNext}>
        Next visit${key("N")}
      </button>
    </div>
  `;
}

function remarks({ held, doubts, linked, open_with }) {
  const link = ({ id, patient }) =>
    html`${" "}<a href="#/visit/${id}">Open ${patient ?? "the other visit"}</a>`;
  const remedy = "Press “Patient and eye” on the photograph in doubt, and say whose it is.";
  const doubt = html`<p>
    <strong>Held: this visit clears nobody.</strong> ${capital(doubts.join("; "))}. ${remedy}
    ${linked.map(link)}
  </p>`;
  return html`
    <div class="doubts">${held && doubt}</div>
    ${open_with.length > 0 && html`<p class="company">Also open with ${open_with.join(", ")}.</p>`}
  `;
}

export const visit = (shown) => html`
  <div class="visit">
    <div class="heading">${title(shown)}${tools(shown)}</div>
    <div class="desk">
      ${remarks(shown)}
      <div class=${classes("eyes", state.work.look.enlarged && "enlarged")}>
        ${Object.keys(EYES).map((eye) => eyeColumn(shown, eye))}
      </div>
    </div>
    ${below(shown)}
  </div>
`;

export function visitKey(pressed, { target }) {
  const [items, active] = [ordered(state.data), itemOf(state.work.active)];
  const by = { j: 1, k: -1 }[pressed];
  // After a click on a zoom or an oedema button, Enter must still save.
  const isButton = target.matches("a, button") && !target.closest(".viewer, .oedema");
  if (by) activate(items.at((items.indexOf(active) + by) % items.length));
  else if (PANS[pressed] && placeOf(active.id).zoom > 1) pan(active.id, ...PANS[pressed]);
  else if (pressed === "enter" && !isButton) save(active);
  else return false;
  return true;
}
