// A key presses the control that names it in data-key. Inside a photograph's panel, only the
// active one counts.

import { ask } from "./dialog.js";
import { h } from "./dom.js";

const HELP = {
  Anywhere: { W: "Worklist", Q: "Quality assurance", A: "Add photographs", G: "Change grader" },
  Worklist: { "/": "Search", "J K": "Next, previous row", Enter: "Open", N: "First to review" },
  Review: {
    "J K": "Next, previous photograph",
    C: "Confirm the model",
    "0–9 Enter": "Choose a grade, save it",
    R: "Ask for a retake",
    T: "Type a note; Esc leaves it",
    I: "Patient and eye",
    L: "Letter",
    N: "Next visit",
  },
  Picture: {
    "+ − Z": "Zoom in, out, to fit",
    "← → ↑ ↓": "Pan",
    X: "Enlarge",
    F: "Red-free",
    E: "Evidence map",
  },
};

export function showKeys() {
  const sections = Object.entries(HELP).map(([title, keys]) => {
    const rows = Object.entries(keys).map(([names, meaning]) => [
      h(
        "dt",
        {},
        names.split(" ").map((name) => h("kbd", {}, name)),
      ),
      h("dd", {}, meaning),
    ]);
    return h("section", {}, h("h3", {}, title), h("dl", {}, rows));
  });
  ask("Keys", h("div", { class: "keys" }, sections), { accept: "Close", cancel: null });
}

/** `onKey` hears the keys that no control takes, and returns true for those that it used. */
export function listenForKeys(onKey) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.target.matches("select, input:not([type=radio], [type=checkbox])")) {
      if (event.key === "Escape") event.target.closest("[tabindex]").focus();
      return;
    }
    const pressed = { "=": "+" }[event.key] ?? event.key.toLowerCase();
    const control = [...document.querySelectorAll("[data-key]")].find(
      (each) => each.dataset.key === pressed && !each.closest(".photograph:not(.active)"),
    );
    if (control || onKey(event)) event.preventDefault();
    // A key that is held down must not confirm one photograph after another.
    if (!control || (event.repeat && !"+-".includes(pressed))) return;
    if (control.matches("input")) control.focus();
    control.click();
  });
}
