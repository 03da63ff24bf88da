// Quality assurance: rates by month and camera, and the exports.

import { empty, html, table } from "./html.js";
import { address } from "./server.js";
import { joined, percent } from "./words.js";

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
  if (!counts[whole]) return html`<strong>–</strong><small>none yet</small>`;
  const of = [part, whole].map((name) => counts[name].toLocaleString("en")).join(" of ");
  return html`<strong>${percent(counts[part] / counts[whole])}</strong><small>${of}</small>`;
}

const row = (counts) => html`
  <tr>
    <th scope="row" class="unbroken">${counts.month}</th>
    <td>${counts.camera ?? html`<span class="quiet">Not recorded</span>`}</td>
    <td>${counts.photographs.toLocaleString("en")}</td>
    ${RATES.map((each) => html`<td>${rate(counts, each)}</td>`)}
  </tr>
`;

const download = (text, path, query) =>
  html`<a class="button" href=${address(path, Object.entries(query))} download="">${text}</a>`;

export function quality({ rows, total, sample, second_reading }) {
  const headings = ["Month", "Camera", "Photographs", ...RATES.map(([name]) => name)];
  const drawn = `Rates count photographs. ${percent(sample)} of visits are drawn to be read blind.`;
  const twice =
    second_reading !== null &&
    `Referrals and ${percent(second_reading)} of the other visits are read twice.`;
  return html`
    <div class="sheet">
      <div class="heading">
        <div>
          <h1>Quality assurance</h1>
          <p class="quiet">${joined([drawn, twice], " ")}</p>
        </div>
        <div class="tools">
          ${download("Export reviews as CSV", "/v1/labels", { format: "csv" })}
          ${download("Export as Excel", "/v1/labels", { format: "xlsx" })}
          ${download("CSV with unreviewed too", "/v1/labels", { unreviewed: true })}
          ${download("Who opened what", "/v1/accesses", {})}
        </div>
      </div>
      <div class="tiles">
        ${RATES.map((each) => html`<div class="card"><span>${each[0]}</span>${rate(total, each)}</div>`)}
      </div>
      <div class="card">
        ${rows.length ? table(headings, rows.map(row)) : empty("No photographs yet")}
      </div>
      <dl class="legend">
        ${RATES.map(([name, , , meaning]) => html`<dt>${name}</dt><dd>${meaning}</dd>`)}
      </dl>
    </div>
  `;
}
