// Which photograph the grader is looking at, and which they have seen.

import { isTyping } from "./html.js";
import { state, update } from "./state.js";
import { EYES, eyeOf } from "./words.js";

const GLANCE_MS = 600; // a key that comes sooner was meant for the picture before

export const panelOf = (id) => document.querySelector(`.photograph[data-id="${id}"]`);

const panels = () => [...document.querySelectorAll(".photograph")];

/** The right eye first, and of each eye the newest. */
export const ordered = ({ items }) =>
  Object.keys(EYES).flatMap((eye) => items.filter((item) => eyeOf(item) === eye).reverse());

export const toReview = (item) => !item.review && !state.work.saving.has(item.id);

/** Of one eye's photographs. One that failed never hides its retake. */
export function inFront(own) {
  const newest = own.toReversed();
  const { active, front } = state.work;
  const chosen =
    own.find(({ id }) => id === active) ?? own.find((item) => item.id === front.get(eyeOf(item)));
  const graded = newest.filter((item) =>
    item.review ? item.review.label !== null : isGraded(item),
  );
  return chosen ?? graded.find(toReview) ?? graded[0] ?? newest[0];
}

const isGraded = (item) => item.status === "graded";

/** Put a photograph in front and under the keys. */
export function activate(item, { scroll = true } = {}) {
  const { front, active } = state.work;
  const panel = panelOf(item.id);
  if (active === item.id && panel?.contains(document.activeElement)) return;
  state.work.active = item.id;
  front.set(eyeOf(item), item.id);
  update();
  const drawn = panelOf(item.id);
  if (!drawn?.contains(document.activeElement)) drawn?.focus({ preventScroll: true });
  if (scroll) drawn?.scrollIntoView({ block: "nearest" });
  noteSight();
}

/** The page's own move, which a key that is already on its way must not follow blindly. */
export function bringForward(item) {
  if (!state.work.seen.has(item.id)) state.work.sudden.add(item.id);
  activate(item);
}

function shareOnScreen(element) {
  const [own, frame] = [element, element.closest("main")].map((e) => e.getBoundingClientRect());
  const shown = Math.min(own.bottom, frame.bottom) - Math.max(own.top, frame.top);
  return own.height ? shown / Math.min(own.height, frame.height) : 0;
}

export function noteSight() {
  for (const panel of panels()) {
    const [id, stage] = [Number(panel.dataset.id), panel.querySelector(".stage")];
    const isShown = state.work.loaded.has(id) && shareOnScreen(stage) > 0.5;
    if (isShown && !state.work.seen.has(id)) state.work.seen.set(id, performance.now());
  }
}

export function hasBeenSeen({ id }) {
  const { seen, sudden } = state.work;
  return seen.has(id) && (!sudden.has(id) || performance.now() - seen.get(id) > GLANCE_MS);
}

/** Where the eyes lie one above the other, the keys go with the scrolling. */
export function followScroll() {
  noteSight();
  const active = panelOf(state.work.active);
  if (!active || isTyping() || shareOnScreen(active) > 0.4) return;
  panels()
    .find((panel) => shareOnScreen(panel) > 0.6)
    ?.focus({ preventScroll: true });
}
