// What a grader says of a photograph besides its grade: whose it is, and whether it counts.

import { ask, choose } from "./dialog.js";
import { itemOf } from "./drafts.js";
import { hasName } from "./grader.js";
import { field, html, options } from "./html.js";
import { adopt, refresh } from "./live.js";
import { go } from "./navigation.js";
import { inTurn, settle } from "./reviewing.js";
import { post } from "./server.js";
import { activate } from "./sight.js";
import { announce, state } from "./state.js";
import { EYES, FIRST_DAY, eyeOf, today } from "./words.js";

const REASONS = ["Not a photograph of a retina", "Exported by mistake", "A copy of another"];

/** Send a change, and show the visit as it stands afterwards. */
async function change(url, values, id, done) {
  const visit = await inTurn(async () => {
    const answer = await post(url, { ...values, grader: state.grader });
    if (state.view === "visit" && answer.id) adopt(answer, id);
    return answer;
  });
  if (state.view !== "visit") await refresh();
  else if (!visit.id) await go("#/");
  announce(done);
}

const changePhotograph = ({ id, revision }, what, values, done) =>
  change(`/review/photographs/${id}/${what}`, { ...values, revision }, id, done);

/** The page follows the photograph to its new visit, so the others' drafts are settled first. */
export async function rename({ id }) {
  if (!(await settle(id)) || !(await hasName())) return;
  const item = itemOf(id);
  const text = (name) => html`<input name=${name} value=${item[name] ?? ""} maxlength="200" />`;
  function onInput({ target }) {
    const { guessed } = target.form.elements;
    if (guessed) guessed.checked = target.value === item.date;
  }
  const date = { type: "date", min: FIRST_DAY, max: today(), required: true, onInput };
  const answer = await ask("Patient and eye", [
    html`<p class="quiet">${item.name}</p>`,
    field("Patient", text("patient")),
    field("Eye", html`<select name="eye">${options(EYES, eyeOf(item))}</select>`),
    field("Date", html`<input name="date" value=${item.date} ...${date} />`),
    item.date_guessed &&
      html`<label class="check">
        <input name="guessed" type="checkbox" checked />
        Only a guess: the day on which the file arrived
      </label>`,
    field("Camera", text("camera")),
  ]);
  if (!answer) return;
  const identity = {
    patient: answer.patient.trim() || null,
    eye: answer.eye === "unknown" ? null : answer.eye,
    date: answer.date,
    date_guessed: Boolean(answer.guessed),
    camera: answer.camera.trim() || null,
  };
  await changePhotograph(item, "identity", identity, `Saved ${item.name}.`);
  activate(itemOf(id));
}

export async function setAbsent(eye, absent) {
  if (!(await hasName())) return;
  const done = `Saved: the ${eye} eye is ${absent ? "absent" : "no longer absent"}.`;
  await change(`/review/visits/${state.id}/absence`, { eye, absent }, null, done);
}

export async function setAside({ id }) {
  if (!(await settle()) || !(await hasName())) return;
  const item = itemOf(id);
  const limits = { required: true, maxlength: 200, pattern: ".*\\S.*" };
  const answer = await ask(
    `Set ${item.name} aside`,
    html`
      <p class="quiet">It then counts in no visit, rate or export, until it is restored.</p>
      ${field("Reason", html`<input name="reason" list="reasons" ...${limits} />`)}
      <datalist id="reasons">${REASONS.map((each) => html`<option value=${each} />`)}</datalist>
    `,
    { aside: "Set aside" },
  );
  if (!answer) return;
  const [{ reason }, done] = [answer, `${item.name} is set aside.`];
  try {
    await changePhotograph(item, "aside", { reason }, done);
  } catch (error) {
    if (error.status !== 428) throw error;
    const buttons = { keep: "Keep it", aside: "Set it aside all the same" };
    if ((await choose("It is referred", [error.message], buttons, null)) !== "aside") return;
    await changePhotograph(item, "aside", { reason, despite_referral: true }, done);
  }
}

/** It may belong to another visit of the patient, which the page then shows. */
export async function restore(photograph) {
  if (!(await settle()) || !(await hasName())) return;
  await changePhotograph(photograph, "aside", { reason: null }, `${photograph.name} is restored.`);
}
