// Quality assurance: rates by month and camera, and the export.

import { h, table } from "./dom.js";
import { get } from "./server.js";
import { percent } from "./words.js";

// Each rate's name, what it counts, out of what, and its meaning.
const RATES = [
  [
    "Referred",
    "referred",
    "decided",
    "By the grader's decision, or the model's until there is one. Unread blind reads are left out.",
  ],
  ["Retakes", "retakes", "decided", "Likewise."],
  [
    "Same decision",
    "same_decision",
    "reviewed",
    "Reviews that agree with the model on refer, no referral or retake.",
  ],
  ["Same grade", "same_label", "both_labelled", "Where both the grader and the model gave one."],
  [
    "Missed by the model",
    "referred_blind",
    "read_blind",
    "Of the negatives that were graded blind, those that the grader referred.",
  ],
  [
    "Referred needlessly",
    "cleared_blind",
    "referrals_read_blind",
    "Of the model's referrals that were graded blind, those that the grader cleared.",
  ],
];

function rate(counts, [, part, whole]) {
  if (!counts[whole]) return [h("strong", {}, "–"), h("small", {}, "none yet")];
  const of = [part, whole].map((name) => counts[name].toLocaleString("en")).join(" of ");
  return [h("strong", {}, percent(counts[part] / counts[whole])), h("small", {}, of)];
}

export async function showQuality({ signal, show }) {
  const { rows, total, sample } = await get("/review/assurance", { signal });
  const download = (query, text) =>
    h("a", { class: "button", href: `/v1/labels?${query}`, download: true }, text);
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", class: "unbroken" }, row.month),
      h("td", {}, row.camera ?? h("span", { class: "quiet" }, "Not recorded")),
      h("td", {}, row.photographs.toLocaleString("en")),
      RATES.map((each) => h("td", {}, rate(row, each))),
    ),
  );
  show(
    h(
      "div",
      { class: "sheet" },
      h(
        "div",
        { class: "heading" },
        h(
          "div",
          {},
          h("h1", {}, "Quality assurance"),
          h(
            "p",
            { class: "quiet" },
            `Rates count photographs. ${percent(sample)} of visits are drawn to be read blind.`,
          ),
        ),
        h(
          "div",
          { class: "tools" },
          download("format=csv", "Export reviews as CSV"),
          download("format=xlsx", "Export as Excel"),
          download("unreviewed=true", "CSV with unreviewed too"),
        ),
      ),
      h(
        "div",
        { class: "tiles" },
        RATES.map((each) => h("div", { class: "card" }, h("span", {}, each[0]), rate(total, each))),
      ),
      h(
        "div",
        { class: "card" },
        rows.length
          ? table(["Month", "Camera", "Photographs", ...RATES.map(([name]) => name)], body)
          : h("div", { class: "empty" }, h("h2", {}, "No photographs yet")),
      ),
      h(
        "dl",
        { class: "legend" },
        RATES.map(([name, , , meaning]) => [h("dt", {}, name), h("dd", {}, meaning)]),
      ),
    ),
  );
}
