// What a photograph's form holds: the grader's draft, or what is being saved, or what was saved.

import { state, update } from "./state.js";

export const itemOf = (id) => state.data?.items?.find((item) => item.id === id);

/** As the form holds it. */
export const labelOf = (said) => (said?.label == null ? null : String(said.label));

/** Another grader's grade and referral are a start. Their note stays theirs. */
function savedForm(item) {
  const review = item.own ?? item.review;
  return {
    action: review?.action ?? null,
    label: labelOf(review),
    oedema: review?.oedema ?? null,
    refer: review?.refer ?? "",
    keep: !review?.overrule,
    note: item.own?.note ?? "",
  };
}

const baseOf = (item) => state.work.saving.get(item.id) ?? savedForm(item);

export const formOf = (item) => state.work.drafts.get(item.id) ?? baseOf(item);

export const isSame = (one, other) => Object.keys(one).every((name) => one[name] === other[name]);

export function edit(item, changes) {
  state.work.drafts.set(item.id, { ...formOf(item), ...changes });
  dropIfSaved(item);
  update();
}

export function dropIfSaved(item) {
  if (isSame(formOf(item), baseOf(item))) state.work.drafts.delete(item.id);
}

/** It changes with any review of the photograph. */
export const reviewsOf = (item) => JSON.stringify(item.readings);

/** Whether a save would replace a review that came while the visit was open. */
export const clashes = (item) =>
  Boolean(item.review) && state.work.known.get(item.id) !== reviewsOf(item);

export const hasUnsaved = () => state.work.drafts.size > 0 || state.work.pending > 0;
