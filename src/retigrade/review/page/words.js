// The clinic's words for the server's values.

import { h } from "./dom.js";

export const OUTCOMES = {
  urgent: "Urgent",
  refer: "Refer",
  blinded: "Blind read",
  retake: "Retake",
  incomplete: "Incomplete",
  no_refer: "No referral",
};

export const EYES = { right: "Right eye", left: "Left eye", unknown: "Unknown eye" };

/** Each outcome has a word and a shape of its own, besides its colour. */
export const badge = (outcome) => h("span", { class: `badge ${outcome}` }, OUTCOMES[outcome]);

export const outcomeOf = ({ decision, urgent }) => (urgent ? "urgent" : decision);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Of a visit or a photograph. */
export const day = ({ date, date_guessed }) => (date_guessed ? `${date} (guessed)` : date);

/** What tells two patients with one id apart. */
export const bearer = ({ issuer, birth_date }) =>
  [issuer, birth_date && `born ${birth_date}`].filter(Boolean).join(", ");

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Never 0% or 100% for what is only nearly so. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const moment = (at) =>
  new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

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
