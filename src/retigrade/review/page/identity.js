import { ask } from "./dialog.js";
import { field, h, select } from "./dom.js";
import { EYES } from "./words.js";

/** Whose eye a photograph shows, as the server takes it; null if the grader cancels. */
export async function askIdentity(item) {
  const text = (name) => h("input", { name, value: item[name], maxlength: 200 });
  const answer = await ask("Patient and eye", [
    h("p", { class: "quiet" }, item.name),
    field("Patient", text("patient")),
    field("Eye", select({ name: "eye" }, EYES, item.eye ?? "unknown")),
    field("Date", h("input", { name: "date", type: "date", value: item.date, required: true })),
    field("Camera", text("camera")),
  ]);
  return (
    answer && {
      patient: answer.patient.trim() || null,
      eye: answer.eye === "unknown" ? null : answer.eye,
      date: answer.date,
      camera: answer.camera.trim() || null,
    }
  );
}
