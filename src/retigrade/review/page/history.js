// Below the photographs: the patient's other visits, and what the record holds of this one.

import { h, table } from "./dom.js";
import { reviewWords } from "./verdict.js";
import { OUTCOMES, badge, day, moment, outcomeOf } from "./words.js";
import { eyeCell, progress } from "./worklist.js";

function told({ kind, model, old, new: now }, scale) {
  if (kind === "absence") {
    return now.other_eye_absent === false ? "Other eye no longer absent" : "Other eye absent";
  }
  if (kind === "migrated") {
    return `Decision brought in line with its grade: ${OUTCOMES[outcomeOf(now.review)]}`;
  }
  if (kind === "reviewed") {
    const review = now.review;
    if (!review) return "Saved again";
    const before = old.review && ` (was ${reviewWords(old.review, scale)})`;
    const words = `${reviewWords(review, scale)}. ${OUTCOMES[outcomeOf(review)]}`;
    const overruled = review.overrule && ", the other model's referral overruled";
    return [words, overruled, before, review.note && h("small", {}, review.note)];
  }
  if (kind === "named") {
    const changes = Object.keys(now).map(
      (name) => `${name.replaceAll("_", " ")} ${old[name] ?? "none"} → ${now[name] ?? "none"}`,
    );
    return `Named: ${changes.join(", ") || "as before"}`;
  }
  return { added: `Read by ${model}`, regraded: `Read again by ${model}` }[kind] ?? `File ${kind}`;
}

export function otherVisits({ others }, scale) {
  const rows = others.map((visit) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row", class: "unbroken" },
        h("a", { href: `#/visit/${visit.id}` }, day(visit)),
      ),
      [
        badge(visit.outcome),
        eyeCell(visit, "right", scale),
        eyeCell(visit, "left", scale),
        progress(visit),
      ].map((cell) => h("td", {}, cell)),
    ),
  );
  return h(
    "section",
    { class: "card" },
    h("h2", {}, "Other visits"),
    rows.length
      ? table(["Visit", "Decision", "Right eye", "Left eye", "Reviewed"], rows)
      : h("p", { class: "quiet" }, "None on record."),
  );
}

export function events({ items }, scale) {
  const rows = items
    .flatMap((item) => item.history.map((event) => ({ ...event, name: item.name })))
    .sort((a, b) => a.at.localeCompare(b.at))
    .reverse()
    .map((event) =>
      h(
        "tr",
        {},
        h("td", { class: "unbroken" }, moment(event.at), h("small", {}, event.grader)),
        h("td", {}, event.name),
        h("td", {}, told(event, scale)),
      ),
    );
  return h(
    "section",
    { class: "card" },
    h("h2", {}, "Record"),
    table(["When", "Photograph", "What"], rows),
  );
}
