// Below the photographs: the visit's report, the patient's other visits, and what is on record.

import { asideTable } from "./aside.js";
import { html, table } from "./html.js";
import { reportAddress } from "./letters.js";
import { OUTCOMES, badge, day, joined, moment, outcomeOf, reviewWords } from "./words.js";
import { eyeCell, progress } from "./worklist.js";

const REPORTS = { pdf: "PDF", dcm: "DICOM", "fhir.json": "FHIR" };
const DELIVERY = { waiting: "It waits to be sent to the PACS.", sent: "It was sent to the PACS." };

function reviewed({ grader, old, new: now }) {
  const own = now.reviews?.find((each) => each.grader === grader);
  const review = own ?? now.review;
  if (!review) return "Saved again";
  const words = `${reviewWords(review)}. ${OUTCOMES[outcomeOf(review)]}`;
  const overruled = review.overrule && ", the other referral overruled";
  const before = !own && old.review && ` (was ${reviewWords(old.review)})`;
  return [words, overruled, before, review.note && html`<small>${review.note}</small>`];
}

function told(event) {
  const { kind, model, old, new: now } = event;
  if (kind === "reviewed") return reviewed(event);
  if (kind === "aside") return now.set_aside ? `Set aside: ${now.set_aside}` : "Restored";
  if (kind === "absence") {
    return now.other_eye_absent === false ? "Other eye no longer absent" : "Other eye absent";
  }
  if (kind === "migrated") {
    return `Decision brought in line with its grade: ${OUTCOMES[outcomeOf(now.review)]}`;
  }
  if (kind === "named") {
    const changes = Object.keys(now).map(
      (name) => `${name.replaceAll("_", " ")} ${old[name] ?? "none"} → ${now[name] ?? "none"}`,
    );
    return `Named: ${changes.join(", ") || "as before"}`;
  }
  return { added: `Read by ${model}`, regraded: `Read again by ${model}` }[kind] ?? `File ${kind}`;
}

const card = (title, content) => html`<section class="card"><h2>${title}</h2>${content}</section>`;
const remark = (text) => html`<p class="quiet">${text}</p>`;

function report({ items, unfinished, delivery }) {
  if (items.some((item) => item.blinded)) return remark("Withheld until you have graded.");
  const link = ([ending, text]) =>
    html`<a class="button" href=${reportAddress(ending)} download="">Report as ${text}</a>`;
  const about = joined(
    [unfinished && `It is preliminary: ${unfinished}.`, DELIVERY[delivery]],
    " ",
  );
  return [html`<p class="tools">${Object.entries(REPORTS).map(link)}</p>`, about && remark(about)];
}

function otherVisits({ others }) {
  const row = (visit) => html`
    <tr>
      <th scope="row" class="unbroken"><a href="#/visit/${visit.id}">${day(visit)}</a></th>
      <td>${badge(visit.outcome)}</td>
      <td>${eyeCell(visit, "right")}</td>
      <td>${eyeCell(visit, "left")}</td>
      <td>${progress(visit)}</td>
    </tr>
  `;
  const headings = ["Visit", "Decision", "Right eye", "Left eye", "Reviewed"];
  return others.length ? table(headings, others.map(row)) : remark("None on record.");
}

function events({ items }) {
  const rows = items
    .flatMap((item) => item.history.map((event) => ({ ...event, name: item.name })))
    .sort((a, b) => a.at.localeCompare(b.at))
    .reverse()
    .map(
      (event) => html`
        <tr>
          <td class="unbroken">${moment(event.at)}<small>${event.grader}</small></td>
          <td>${event.name}</td>
          <td>${told(event)}</td>
        </tr>
      `,
    );
  return table(["When", "Photograph", "What"], rows);
}

export const below = (visit) => html`
  <div class="below">
    <div>
      ${card("Report", report(visit))} ${card("Other visits", otherVisits(visit))}
      ${visit.aside.length > 0 && card("Set aside", asideTable(visit.aside))}
    </div>
    <div>${card("Record", events(visit))}</div>
  </div>
`;
