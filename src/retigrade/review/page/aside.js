// Photographs that are set aside: all of them, or one patient's.

import { restore } from "./filing.js";
import { empty, html, table } from "./html.js";
import { showMore } from "./notices.js";
import { pictureAddress } from "./viewer.js";
import { EYES, day, eyeOf, joined, moment } from "./words.js";

function row(item) {
  return html`
    <tr key=${item.id}>
      <td><img class="thumbnail" alt="" loading="lazy" src=${pictureAddress(item, { small: true })} /></td>
      <th scope="row">${item.name}<small>${joined([item.patient, EYES[eyeOf(item)], day(item)])}</small></th>
      <td>${item.reason}<small>${joined([item.grader, moment(item.at)], ", ")}</small></td>
      <td><button onClick=${() => restore(item)}>Restore</button></td>
    </tr>
  `;
}

export const asideTable = (items) => table(["Picture", "Photograph", "Reason", ""], items.map(row));

export const asideList = ({ photographs, total }) => html`
  <div class="sheet">
    <div>
      <h1>Photographs set aside</h1>
      <p class="quiet">They count in no visit, rate or export.</p>
    </div>
    <div class="card">
      ${total ? asideTable(photographs) : empty("None is set aside")}
      ${showMore(total - photographs.length)}
    </div>
  </div>
`;
