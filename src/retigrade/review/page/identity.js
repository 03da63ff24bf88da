import { ask } from "./dialog.js";
import { field, h, select } from "./dom.js";
import { EYES } from "./words.js";

/** Whose eye a photograph shows, as the server takes it; null if the grader cancels. */
export async function askIdentity(item) {
  const text = (name) => h("input", { name, value: item[name], maxlength: 200 });
  const guessed = h("input", { name: "guessed", type: "checkbox", checked: item.date_guessed });
  const date = h("input", { name: "date", type: "date", value: item.date, required: true });
  date.addEventListener("input", () => {
    guessed.checked = item.date_guessed && date.value === item.date;
  });
  const answer = await ask("Patient and eye", [
    h("p", { class: "quiet" }, item.name),
    field("Patient", text("patient")),
    field("Eye", select({ name: "eye" }, EYES, item.eye ?? "unknown")),
    field("Date", date),
    item.date_guessed &&
      h("label", { class: "check" }, guessed, "Only a guess: the day on which the file arrived"),
    field("Camera", text("camera")),
  ]);
  return (
    answer && {
      patient: answer.patient.trim() || null,
      eye: answer.eye === "unknown" ? null : answer.eye,
      date: answer.date,
      date_guessed: Boolean(answer.guessed),
      camera: answer.camera.trim() || null,
    }
  );
}
