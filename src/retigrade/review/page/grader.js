// Who is grading. The name lasts as long as the tab, since clinics share computers.

import { ask } from "./dialog.js";
import { field, fill, h } from "./dom.js";

const button = document.querySelector("#grader");
const stored = () => sessionStorage.getItem("grader");
const show = () => fill(button, stored() ? `Grader: ${stored()}` : "Enter your name");

async function askName() {
  const limits = { required: true, maxlength: 200, pattern: ".*\\S.*" };
  const answer = await ask("Who is grading?", [
    field("Your name", h("input", { name: "name", value: stored(), ...limits })),
    h("p", { class: "quiet" }, "It goes on record with each of your reviews."),
  ]);
  if (answer) sessionStorage.setItem("grader", answer.name.trim());
  show();
  return stored();
}

/** Null if the grader declines to give one. */
export const graderName = async () => stored() ?? askName();

button.addEventListener("click", askName);
show();
