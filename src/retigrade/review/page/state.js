// All that the page knows. The views are drawn from it and keep nothing of their own.
//
// `data` is the server's and is only ever replaced. What the grader has entered lies apart from it,
// in `work`, so no answer from the server can overwrite it.

export const state = {
  models: [],
  scale: null, // the labels of the first model
  grader: null,
  hasAccount: false,
  signingIn: false, // then no patient is shown
  touched: Date.now(), // the last key, click or scroll

  address: "",
  view: "worklist",
  id: null, // of the visit
  data: null,
  fault: null, // why `data` is missing or stale
  leaving: false, // then no key reaches the visit
  work: newWork(),

  // These stay out of the address: a browser's history must hold no patient.
  search: { text: "", state: "open", outcome: "", since: "", until: "", offset: 0 },
  passed: new Set(), // visits left with "Next visit" since the worklist was last shown
  most: 20, // lines of a long list
  layers: { on: false, hidden: new Set() },

  alerts: new Map(), // by topic
  status: "",
};

/** The grader's work on one visit. Maps and sets are by photograph, unless they say otherwise. */
export function newWork() {
  return {
    drafts: new Map(), // entered, and not saved
    saving: new Map(), // on their way to the server
    known: new Map(), // the reviews that the grader knows of, and so may replace unasked
    queue: Promise.resolve(), // changes go out one after another
    pending: 0,
    warnings: 0, // alerts that must be seen before the visit is left

    active: null, // the photograph under the keys
    front: new Map(), // by eye
    arrivals: [], // still to be brought to the front
    seen: new Map(), // when each was first on the screen
    sudden: new Set(), // brought forward by the page, and not by the grader

    look: { redFree: false, evidence: false, enlarged: false, compare: false },
    earlier: new Map(), // by eye, the earlier photograph that is shown
    places: new Map(), // zoom and offset
    loaded: new Map(), // the address of the picture that is shown
    faults: new Map(), // by address, why a picture cannot be had
    shapes: new Map(), // lesions and landmarks
  };
}

let draw = () => {};
export const drawWith = (drawer) => (draw = drawer);

/** Call it after any change. The page is drawn before it returns. */
export function update(changes) {
  Object.assign(state, changes);
  draw();
}

/** It stays at the top until it is dismissed, mended or left behind. */
export function complain(text, topic = text) {
  state.alerts.set(topic, text);
  update();
}

/** As `complain`, and a "Next visit" that is waiting for a save does not go ahead. */
export function warn(text, topic) {
  state.work.warnings++;
  complain(text, topic);
}

export const announce = (status) => update({ status });
