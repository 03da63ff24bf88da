// The list of visits, its search and its filters.

import { empty, field, html, key, options, table } from "./html.js";
import { printLetters } from "./letters.js";
import { PAGE, refresh } from "./live.js";
import { openNext } from "./navigation.js";
import { notices } from "./notices.js";
import { state, update } from "./state.js";
import {
  AWAITS,
  FIRST_DAY,
  OUTCOMES,
  badge,
  bearer,
  capital,
  count,
  day,
  joined,
  percent,
} from "./words.js";

const STATES = {
  open: "To review",
  done: "Reviewed",
  owed: "Retakes owed",
  letters: "Letters to print",
  all: "All",
};
const HEADINGS = [
  "Decision",
  "Patient",
  "Visit",
  "Right eye",
  "Left eye",
  "Reason",
  "Referable",
  "Reviewed",
];

function change(values) {
  update({ search: { ...state.search, offset: 0, ...values } });
  refresh();
}

const quiet = (text) => html`<span class="quiet">${text}</span>`;

export function eyeCell(visit, side) {
  const eye = visit.eyes[side];
  if (visit.absent.includes(side)) return quiet("Absent");
  if (!eye) return quiet("No photograph");
  if (eye.label !== null) return state.scale.name(eye.label);
  return quiet(eye.outcome === "blinded" ? "Withheld" : "Not graded");
}

export function progress({ reviewed, photographs, graders, held, awaits }) {
  if (reviewed < photographs) return quiet(`${reviewed} of ${photographs}`);
  if (held) return html`<strong>Needs naming</strong>`;
  if (awaits) return html`${graders.join(", ")}<small>${AWAITS[awaits]}</small>`;
  return html`<span class="done">${graders.join(", ")}</span>`;
}

function row(visit) {
  const href = `#/visit/${visit.id}`;
  const { left, right, unknown } = visit.eyes;
  const eyes =
    unknown && !left && !right
      ? html`<td colspan="2">${eyeCell(visit, "unknown")}${quiet(" (unknown eye)")}</td>`
      : ["right", "left"].map((side) => html`<td>${eyeCell(visit, side)}</td>`);
  const onClick = (event) => event.target.closest("a") || (location.hash = href);
  const about = joined([bearer(visit), visit.details?.doctor]);
  return html`
    <tr key=${visit.id} class="link" onClick=${onClick}>
      <td>${badge(visit.outcome)}${visit.held && html`<small>Held</small>`}</td>
      <th scope="row">
        <a href=${href}>${visit.patient ?? visit.name}</a>
        <small>${visit.patient ? about : "No patient"}</small>
      </th>
      <td class="unbroken">${day(visit)}<small>${visit.camera}</small></td>
      ${eyes}
      <td class="reason"><small>${visit.reason && capital(visit.reason)}</small></td>
      <td>${visit.p_refer === null ? "–" : percent(visit.p_refer)}</td>
      <td>
        ${progress(visit)}
        ${visit.open_with.length > 0 && html`<small>Open with ${visit.open_with.join(", ")}</small>`}
      </td>
    </tr>
  `;
}

function tiles({ open, owed }) {
  const { search } = state;
  const tile = (name, label, number, pressed, values) => html`
    <button key=${name} name=${name} aria-pressed=${pressed} onClick=${() => change(values)}>
      ${label}<strong>${number.toLocaleString("en")}</strong>
    </button>
  `;
  const outcomes = Object.keys(OUTCOMES)
    .filter((outcome) => !(outcome in AWAITS) || open[outcome] || search.outcome === outcome)
    .map((outcome) => {
      const pressed = search.outcome === outcome;
      const values = pressed ? { outcome: "" } : { outcome };
      if (search.state === "owed") values.state = "open";
      return tile(outcome, badge(outcome), open[outcome], pressed, values);
    });
  const isOwed = search.state === "owed";
  const label = html`<span class="badge retake">Retakes owed</span>`;
  const toOwed = { state: isOwed ? "open" : "owed", outcome: "" };
  return html`<div class="tiles">${outcomes}${tile("owed", label, owed, isOwed, toOwed)}</div>`;
}

function filters() {
  const onInput = ({ target }) => change({ [target.name]: target.value });
  const input = (name, more) =>
    html`<input name=${name} value=${state.search[name]} onInput=${onInput} ...${more} />`;
  const date = { type: "date", min: FIRST_DAY, max: "9999-12-31" };
  const text = {
    type: "search",
    placeholder: "Patient, name, file or camera",
    maxlength: 200,
    autocomplete: "off",
    "data-key": "/",
    onKeyDown(event) {
      if (event.key !== "Enter") return;
      event.preventDefault();
      step(1);
    },
  };
  const states = options(STATES, state.search.state);
  return html`
    <div class="filters" role="search">
      ${field("Search", input("text", text))}
      ${field("Show", html`<select name="state" onInput=${onInput}>${states}</select>`)}
      ${field("From", input("since", date))} ${field("To", input("until", date))}
    </div>
  `;
}

function list({ visits, total }) {
  const { search } = state;
  if (!total) {
    const filtered = search.text || search.outcome || search.since || search.until;
    return filtered || !["open", "all"].includes(search.state)
      ? empty("No visit matches", "Widen the search, or look under All.")
      : empty(
          "Nothing to review",
          "Drop photographs onto this page, or copy them into the served folder.",
        );
  }
  const [first, last] = [search.offset + 1, search.offset + visits.length];
  function turn(name, by, disabled) {
    const onClick = () => change({ offset: search.offset + by });
    return html`<button disabled=${disabled} onClick=${onClick}>${name}</button>`;
  }
  return html`
    ${table(HEADINGS, visits.map(row))}
    <div class="pager">
      ${quiet(`${first}–${last} of ${count(total, "visit")}`)}
      ${total > PAGE && [turn("Previous", -PAGE, first === 1), turn("Next", PAGE, last === total)]}
    </div>
  `;
}

export function worklist(found) {
  const open = Object.values(found.open).reduce((sum, n) => sum + n);
  const waiting = found.waiting > 0 && `${count(found.waiting, "file")} still to grade`;
  return html`
    <div class="sheet">
      <div class="heading">
        <div>
          <h1>Worklist</h1>
          <p class="quiet">${joined([`${count(open, "visit")} to review`, waiting])}</p>
        </div>
        <div class="tools">
          <a class="button" href="#/aside">Photographs set aside</a>
          <button onClick=${printLetters}>Print letters</button>
          <button class="primary" data-key="n" onClick=${openNext}>Start reviewing${key("N")}</button>
        </div>
      </div>
      ${tiles(found)} ${filters()} ${notices(found.notices)}
      <div class="card">${list(found)}</div>
    </div>
  `;
}

function step(by) {
  const links = [...document.querySelectorAll("tbody a")];
  links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
}

export function worklistKey(pressed) {
  const by = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[pressed];
  if (by) step(by);
  return Boolean(by);
}
