// A key presses the control that names it in data-key. Inside a photograph's panel, only the
// active one counts.

import { ask, isAsking } from "./dialog.js";
import { html, isTyping } from "./html.js";
import { complain, state } from "./state.js";

const HELP = {
  Anywhere: { W: "Worklist", Q: "Quality assurance", A: "Add photographs", G: "Change grader" },
  Worklist: { "/": "Search", "J K": "Next, previous row", Enter: "Open", N: "First to review" },
  Review: {
    "J K": "Next, previous photograph",
    C: "Confirm the model",
    "0–9 Enter": "Choose a grade, save it",
    O: "Risk of oedema: 0, 1, 2, none",
    R: "Ask for a retake",
    T: "Type a note; Esc leaves it",
    I: "Patient and eye",
    S: "Set aside",
    L: "Letter",
    N: "Next visit",
  },
  Picture: {
    "+ − Z": "Zoom in, out, to fit",
    "← → ↑ ↓": "Pan",
    X: "Enlarge",
    F: "Red-free",
    E: "Evidence map",
    M: "Lesions, disc and fovea",
    P: "Compare with an earlier visit",
  },
};

export function showKeys() {
  const row = ([names, meaning]) =>
    html`<dt>${names.split(" ").map((name) => html`<kbd>${name}</kbd>`)}</dt><dd>${meaning}</dd>`;
  const section = ([title, keys]) =>
    html`<section><h3>${title}</h3><dl>${Object.entries(keys).map(row)}</dl></section>`;
  const content = html`<div class="keys">${Object.entries(HELP).map(section)}</div>`;
  ask("Keys", content, { close: "Close" }, null);
}

/** `onKey` hears the keys that no control takes, and returns true for those that it used. */
export function listenForKeys(onKey) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || isAsking()) return;
    const pressed = { "=": "+" }[event.key] ?? event.key.toLowerCase();
    if (state.leaving || (state.view === "visit" && !state.data && !state.fault)) {
      if (/^([cro\d]|enter)$/.test(pressed)) {
        complain("Keys that you pressed before the visit was shown were not used.", "keys");
      }
      return;
    }
    if (isTyping()) {
      if (pressed === "escape") event.target.closest("[tabindex]").focus({ preventScroll: true });
      return;
    }
    const inList = event.target.matches("select");
    if (inList && pressed.length > 1 && pressed !== "enter") return;
    // A key that is held down must not confirm one photograph after another.
    if (event.repeat && !/^([+-]|arrow.*|tab|page.*)$/.test(pressed)) return event.preventDefault();
    const control = [...document.querySelectorAll("[data-key]")].find(
      (each) => each.dataset.key === pressed && !each.closest(".photograph:not(.active)"),
    );
    if (control || (state.data && onKey(pressed, event))) event.preventDefault();
    if (control?.matches("input")) control.focus({ preventScroll: true });
    control?.click();
  });
}
