// What needs attention, above the worklist.

import { html } from "./html.js";
import { refresh } from "./live.js";
import { post } from "./server.js";
import { state } from "./state.js";
import { count } from "./words.js";

const AT_ONCE = 50; // names in one request

/** For any list that shows only its first `state.most` lines. */
export function showMore(left) {
  function onClick() {
    state.most *= 10;
    refresh();
  }
  return (
    left > 0 && html`<button class="plain" onClick=${onClick}>Show more (${left} left)</button>`
  );
}

async function dismiss(heading, lines) {
  const names = lines.map((line) => line.name);
  while (names.length) {
    await post("/review/notices/dismissed", { heading, names: names.splice(0, AT_ONCE) });
  }
  await refresh();
}

function line({ name, why, visit }) {
  const named = visit ? html`<a href="#/visit/${visit}">${name}</a>` : name;
  return html`<li>${named}${name && why && ": "}<span class="quiet">${why}</span></li>`;
}

function group({ heading, count: all, lines, dismissible }) {
  const onClick = () => dismiss(heading, lines);
  if (all === 1 && !lines[0].name) {
    return html`<p key=${heading}><strong>${heading}.</strong> ${lines[0].why}</p>`;
  }
  return html`
    <details key=${heading}>
      <summary>${heading} (${all.toLocaleString("en")})</summary>
      <ul>${lines.map(line)}</ul>
      ${showMore(all - lines.length)}
      ${
        dismissible &&
        html`<button class="plain" onClick=${onClick}>Dismiss ${count(lines.length, "line")}</button>`
      }
    </details>
  `;
}

export const notices = (groups) =>
  groups.length > 0 &&
  html`<section class="notices" aria-label="Needs attention">
    <h2>Needs attention</h2>
    ${groups.map(group)}
  </section>`;
