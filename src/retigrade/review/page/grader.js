// Who is grading. A typed name lasts as long as the tab, since clinics share computers.

import { ask } from "./dialog.js";
import { field, html } from "./html.js";
import { request } from "./server.js";
import { state, update } from "./state.js";

export async function findGrader() {
  const { account } = await request("/review/session");
  update({ grader: account ?? sessionStorage.getItem("grader"), hasAccount: Boolean(account) });
}

export async function askName() {
  const limits = { required: true, maxlength: 200, pattern: ".*\\S.*" };
  const answer = await ask("Who is grading?", [
    field("Your name", html`<input name="name" value=${state.grader ?? ""} ...${limits} />`),
    html`<p class="quiet">It goes on record with each of your reviews.</p>`,
  ]);
  if (!answer) return;
  sessionStorage.setItem("grader", answer.name.trim());
  update({ grader: answer.name.trim() });
}

/** False if the grader declines to give one. */
export async function hasName() {
  if (!state.grader) await askName();
  return Boolean(state.grader);
}
