// Templates, and the controls that every view uses. Strings become text, never markup.

import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export { render } from "./vendor/preact.js";
export const html = htm.bind(h);

export const classes = (...names) => names.filter(Boolean).join(" ");

/** The key that presses a button, as printed on it. */
export const key = (name) => html`<kbd aria-hidden="true">${name}</kbd>`;

export const field = (label, control) =>
  html`<label class="field"><span>${label}</span>${control}</label>`;

export const options = (texts, chosen) =>
  Object.entries(texts).map(
    ([value, text]) => html`<option value=${value} selected=${value === chosen}>${text}</option>`,
  );

export const table = (headings, rows) => html`
  <table>
    <thead>
      <tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr>
    </thead>
    <tbody>${rows}</tbody>
  </table>
`;

export const empty = (title, hint) =>
  html`<div class="empty"><h2>${title}</h2><p>${hint}</p></div>`;

/** Whether letters now go into a box, and not to the page's keys. */
export const isTyping = () =>
  Boolean(document.activeElement?.matches("input:not([type=radio], [type=checkbox])"));
