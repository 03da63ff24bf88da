// Who is on the appointment list, and has no photograph.

import { empty, html, table } from "./html.js";
import { count, joined, today } from "./words.js";

function row({ patient, date, details }) {
  const other = Object.entries(details.other).map(([header, cell]) => `${header}: ${cell}`);
  return html`
    <tr>
      <td class="unbroken">${date && date < today() ? "Did not come" : "Not here yet"}</td>
      <th scope="row">${patient}<small>${details.name}</small></th>
      <td class="unbroken">${date}</td>
      <td class="unbroken">${details.birth_date}</td>
      <td>${details.doctor}</td>
      <td><small>${joined(other)}</small></td>
    </tr>
  `;
}

export function appointments({ missed, has_roster }) {
  const headings = ["Status", "Patient", "Appointment", "Born", "Doctor", "Other columns"];
  const nobody = has_roster
    ? empty("Nobody is missing", "Everyone who is due by today has a photograph.")
    : empty("No appointment list", "Start the server with --roster, and a table of patients.");
  return html`
    <div class="sheet">
      <div>
        <h1>Appointments</h1>
        <p class="quiet">${count(missed.length, "patient")} on the roster without a photograph</p>
      </div>
      <div class="card">${missed.length ? table(headings, missed.map(row)) : nobody}</div>
    </div>
  `;
}
