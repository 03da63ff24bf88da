// The clinic's words for the server's values.

import { html } from "./html.js";
import { state } from "./state.js";

export const OUTCOMES = {
  urgent: "Urgent",
  refer: "Refer",
  arbitration: "Arbitration",
  second: "Second reading",
  blinded: "Blind read",
  retake: "Retake",
  incomplete: "Incomplete",
  no_refer: "No referral",
};

export const AWAITS = { second: "Awaits a second grader", arbitration: "Awaits a third grader" };
export const EYES = { right: "Right eye", left: "Left eye", unknown: "Unknown eye" };
export const REFERRALS = {
  "": "Refer by grade",
  routine: "Refer anyway",
  urgent: "Refer urgently",
};
export const FIRST_DAY = "1950-01-01";

export const eyeOf = (item) => item.eye ?? "unknown";

/** Each outcome has a word and a shape of its own, besides its colour. */
export const badge = (outcome) => html`<span class="badge ${outcome}">${OUTCOMES[outcome]}</span>`;

export const outcomeOf = ({ decision, urgent }) => (urgent ? "urgent" : decision);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const joined = (parts, by = " · ") => parts.filter(Boolean).join(by);

/** Of a visit or a photograph. */
export const day = ({ date, date_guessed }) => (date_guessed ? `${date} (guessed)` : date);

export const today = () => new Date().toLocaleDateString("sv"); // which spells it YYYY-MM-DD

/** What is known of a visit's patient besides the id. */
export function bearer({ issuer, birth_date, details }) {
  const born = birth_date ?? details?.birth_date;
  return joined([details?.name, issuer, born && `born ${born}`], ", ");
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Never 0% or 100% for what is only nearly so. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const moment = (at) =>
  new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export function reviewWords({ action, label, blinded, oedema }) {
  const done = { confirm: "Confirmed", override: blinded ? "Graded blind" : "Graded" }[action];
  const grade = label === null ? "not gradable" : state.scale.name(label);
  const said = action === "retake" ? "Could not grade" : `${done}: ${grade}`;
  return joined([said, oedema != null && `oedema ${oedema}`], ", ");
}

/** Of a form, as it would be saved. */
export const formWords = ({ action, label, oedema, refer, note, keep }) =>
  joined(
    [
      label !== null ? state.scale.name(label) : { retake: "Retake", confirm: "Confirm" }[action],
      oedema !== null && `oedema ${oedema}`,
      refer && REFERRALS[refer],
      !keep && "the other referral overruled",
      note && `the note “${note}”`,
    ],
    ", ",
  );

const shorten = (grade) =>
  grade.replace(/^No retinopathy$/, "None").replace(/( non-proliferative)? retinopathy$/, "");

/** The labels that a model's task has: each one's key, short name and meaning. */
export function scaleOf(task) {
  const findings = task.kind === "multilabel";
  const choices = task.classes
    .map((meaning, i) => ({ key: task.names?.[i] ?? String(i), meaning: capital(meaning) }))
    .filter((choice) => choice.key !== task.overall)
    .map((choice) => ({
      ...choice,
      short: task.names ? choice.meaning : shorten(choice.meaning),
    }));
  const keysIn = (label) => (findings ? String(label).split(";") : [String(label)]);
  function name(label) {
    const found = choices.filter((choice) => keysIn(label).includes(choice.key));
    if (!task.names) return `${label} · ${found[0].short}`;
    return found.map((choice) => choice.short).join(", ") || "No finding";
  }
  return { findings, numbered: !task.names, choices, keysIn, name };
}
