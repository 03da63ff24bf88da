// Saving reviews. A save goes out in the background, so that no key waits for the one before.

import { choose } from "./dialog.js";
import { clashes, formOf, isSame, itemOf, labelOf, reviewsOf } from "./drafts.js";
import { hasName } from "./grader.js";
import { adopt, refresh } from "./live.js";
import { post } from "./server.js";
import { activate, bringForward, hasBeenSeen, ordered, toReview } from "./sight.js";
import { announce, complain, state, update, warn } from "./state.js";
import { EYES, OUTCOMES, eyeOf, formWords, outcomeOf, reviewWords } from "./words.js";

/** Run `change` after those that are under way. It ends as `change` does. */
export function inTurn(change) {
  const { work } = state;
  work.pending++;
  const done = work.queue.then(change).finally(() => work.pending--);
  work.queue = done.catch(() => {});
  return done;
}

export async function confirm(item) {
  const [form, label] = [formOf(item), labelOf(item.answer)];
  const theirs = label === null ? "the model's answer" : `the model's ${state.scale.name(label)}`;
  const differs = form.action !== null && form.action !== "confirm" && form.label !== label;
  await saveOrKeep(item, { ...form, action: "confirm", label }, differs && `Take ${theirs}`);
}

export async function retake(item) {
  const form = formOf(item);
  const replaces = form.label !== null && "Ask for a retake";
  await saveOrKeep(item, { ...form, action: "retake", label: null }, replaces);
}

/** `replacing` names the button with which the grader gives up the choice in the form. */
async function saveOrKeep(item, wanted, replacing) {
  if (!replacing || clashes(item)) return save(item, wanted); // which asks about a clash itself
  const form = formOf(item);
  const chosen = form.label === null ? "Retake" : state.scale.name(form.label);
  const buttons = { keep: `Keep ${chosen}`, replace: replacing };
  const answer = await choose(`Replace ${chosen}?`, [`It is chosen for ${item.name}.`], buttons);
  if (answer === "replace") await save(item, wanted);
  if (answer === "keep" && state.work.drafts.has(item.id)) await save(item, form);
}

/** Resolves once the save has set out, or was declined. */
export async function save(item, form = formOf(item), { advance = true } = {}) {
  const { work } = state;
  if (!form.action) return complain(`Choose a grade for ${item.name} first.`, item.id);
  if (!hasBeenSeen(item) && !(form.label === null && hasNoPicture(item))) {
    return complain(`Not saved: look at ${item.name} first, then press the key again.`, item.id);
  }
  if (!(await hasName()) || !(await mayReplace(item.id, form))) return;
  const isUnderWay = work.saving.has(item.id) && isSame(work.saving.get(item.id), form);
  work.drafts.delete(item.id);
  state.alerts.delete(item.id);
  if (!isUnderWay) {
    work.saving.set(item.id, form);
    inTurn(() => send(item, form)).catch((error) => keepUnsaved(item, form, error));
  }
  announce(`Saving ${item.name}…`);
  if (!advance) return;
  const following = ordered(state.data).find(toReview);
  if (following) bringForward(following);
  else document.querySelector("#next").focus();
}

const hasNoPicture = ({ id }) =>
  [...state.work.faults.keys()].some((url) => url.startsWith(`/review/photographs/${id}/`));

async function mayReplace(id, form) {
  const item = itemOf(id);
  if (!item || !clashes(item)) return Boolean(item);
  const { review } = item;
  const answer = await choose(
    `${review.grader} reviewed this photograph while you had it open`,
    [
      `Theirs: ${OUTCOMES[outcomeOf(review)]}. ${reviewWords(review)}.`,
      review.note && `Their note: “${review.note}”`,
      `Yours: ${formWords(form)}. Both stay on record.`,
    ],
    { back: "Look again", replace: "Save mine" },
    null,
  );
  if (answer === "replace") state.work.known.set(id, reviewsOf(item));
  return answer === "replace" && Boolean(itemOf(id));
}

async function send({ id }, form) {
  const item = itemOf(id);
  if (!item || clashes(item)) throw new Error("Not saved: it was changed while you had it open.");
  const overrule = Boolean(item.answer?.other_referral) && !form.keep;
  let { action } = form;
  // Confirm takes every model's answer, as it stands now.
  if (action === "confirm" && (overrule || !item.answer || labelOf(item.answer) !== form.label)) {
    action = form.label === null ? "retake" : "override";
  }
  const visit = await post(`/review/photographs/${id}/review`, {
    grader: state.grader,
    revision: item.revision,
    action,
    label: action === "override" ? form.label : null,
    oedema: form.oedema,
    refer: form.refer || null,
    overrule,
    note: form.note,
  });
  if (state.work.saving.get(id) === form) state.work.saving.delete(id);
  adopt(visit, id);
  announce(`Saved ${item.name}.`);
  if (item.blinded) tellOfModel(itemOf(id));
}

/** After a reading without the model's answer. */
function tellOfModel({ id, name, answer, own, reason }) {
  if (answer?.decision !== "refer") return;
  if (own.decision !== "refer" || answer.urgent > own.urgent) {
    const urgently = answer.urgent ? " urgently" : "";
    warn(`The model refers ${name}${urgently}: ${reason}. Look again.`, id);
  }
}

async function keepUnsaved(item, form, error) {
  const { drafts, saving } = state.work;
  const isLatest = saving.get(item.id) === form;
  if (isLatest) saving.delete(item.id);
  if (isLatest && !drafts.has(item.id) && itemOf(item.id)) drafts.set(item.id, form);
  const why = error.message.replace(/^Not saved: /, "");
  const tell = () => warn(`Not saved: ${why} (${item.name}: ${formWords(form)})`, item.id);
  update({ status: "" });
  tell();
  if (error.status !== 409) return;
  await refresh();
  tell(); // in place of the news of the other review, which the panel now shows
}

/** Wait for the saves, and ask about each draft. False if the grader stays with the visit. */
export async function settle(except) {
  const { work } = state;
  const { warnings } = work;
  for (;;) {
    while (work.pending) await work.queue;
    await null; // so that a save which failed has put its draft back
    if (work.warnings > warnings) return false;
    const item = [...work.drafts.keys()].filter((id) => id !== except).map(itemOf)[0];
    if (!item) return true;
    activate(item);
    const form = formOf(item);
    const first = form.action ? { save: "Save" } : { stay: "Stay and choose a grade" };
    const answer = await choose(
      `${EYES[eyeOf(item)]}: not saved`,
      [`For ${item.name} you have entered ${formWords(form) || "a change"}.`],
      { ...first, discard: "Discard" },
      form.action ? "Stay" : null,
    );
    if (answer === "discard") work.drafts.delete(item.id);
    if (answer === "save") await save(item, form, { advance: false });
    update();
    if (work.drafts.has(item.id)) return false;
  }
}
