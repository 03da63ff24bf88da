// One patient on one day: the eyes side by side, the right one on the left as in the clinic.

import { fill, h, key } from "./dom.js";
import { graderName } from "./grader.js";
import { events, otherVisits } from "./history.js";
import { askIdentity } from "./identity.js";
import { announce, complain, dismiss } from "./messages.js";
import { get, post } from "./server.js";
import { verdictForm } from "./verdict.js";
import { createViewer } from "./viewer.js";
import { EYES, badge, bearer, capital, count, day } from "./words.js";

const PANS = {
  ArrowLeft: [0.1, 0],
  ArrowRight: [-0.1, 0],
  ArrowUp: [0, 0.1],
  ArrowDown: [0, -0.1],
};
const NO_LETTER = "It needs a patient who is not in doubt, and every photograph reviewed";
const eyeOf = (item) => item.eye ?? "unknown";

function doubtNotice({ linked }) {
  const links = linked.map(({ id, patient }) => [
    " ",
    h("a", { href: `#/visit/${id}` }, `Open ${patient ?? "the other visit"}`),
  ]);
  const remedy = " Press “Patient and eye” on the photograph in doubt, and say whose it is.";
  return h("p", {}, h("strong", {}, "Held: this visit clears nobody."), remedy, links);
}

export async function showVisit({ scale, signal, show, openNext }, id) {
  let visit = await get(`/review/visits/${id}`, { signal });
  let [activeId, saving] = [null, false];
  const look = { redFree: false, evidence: false };
  const panels = new Map(); // by photograph, so that a zoom or a half-typed note outlasts a save
  const front = new Map(); // by eye, the photograph that is shown
  const [title, eyes, below] = ["title", "eyes", "below"].map((name) => h("div", { class: name }));
  const doubts = h("div", { class: "doubts" });

  const ordered = () =>
    Object.keys(EYES).flatMap((eye) => visit.items.filter((item) => eyeOf(item) === eye));
  const unreviewed = () => ordered().find((item) => !item.review);

  /** Send a change, and show the visit as it stands afterwards, whoever changed it. */
  async function change(item, what, values) {
    if (saving || !values) return;
    saving = true;
    try {
      const grader = await graderName();
      if (!grader) return;
      const url = `/review/photographs/${item.id}/${what}`;
      const seen = new Map(visit.items.map((each) => [each.id, JSON.stringify(each.review)]));
      visit = await post(url, { ...values, grader, revision: item.revision });
      if (signal.aborted) return;
      dismiss();
      announce(`Saved ${item.name}.`);
      history.replaceState(null, "", `#/visit/${visit.id}`);
      const saved = visit.items.find((each) => each.id === item.id);
      const following = what === "review" ? unreviewed() : saved;
      draw(following ?? saved);
      if (!following) next.focus();
      // From now on a save would replace these reviews, and not be refused.
      seen.delete(item.id);
      const meanwhile = visit.items
        .filter(({ id, review }) => seen.has(id) && seen.get(id) !== JSON.stringify(review))
        .map(({ name, review }) => `${review.grader} reviewed ${name} while you had it open.`);
      if (item.blinded && saved.review && saved.answer.decision === "refer") {
        if (saved.review.decision !== "refer" || saved.answer.urgent > saved.review.urgent) {
          const urgently = saved.answer.urgent ? " urgently" : "";
          meanwhile.push(`The model refers ${item.name}${urgently}: ${saved.reason}. Look again.`);
        }
      }
      if (meanwhile.length) complain(...meanwhile);
    } catch (error) {
      if (signal.aborted) return complain(`${item.name}: ${error.message}`);
      if (error.status === 409) {
        visit = await get(`/review/visits/${visit.id}`).catch(() => visit);
        draw(visit.items.find((each) => each.id === item.id) ?? ordered()[0]);
        if (values.note) panels.get(item.id).form.elements.note.value = values.note;
      }
      complain(error.message);
    } finally {
      saving = false;
    }
  }

  async function setAbsent(eye, absent) {
    const grader = await graderName();
    if (!grader) return;
    visit = await post(`/review/visits/${visit.id}/absence`, { grader, eye, absent });
    if (signal.aborted) return;
    dismiss();
    announce(`Saved: the ${eye} eye is ${absent ? "absent" : "no longer absent"}.`);
    history.replaceState(null, "", `#/visit/${visit.id}`);
    draw(visit.items.find((each) => each.id === activeId) ?? ordered()[0]);
  }

  /** For an eye that nothing shows, once there is a photograph of the other. */
  function absenceButton(eye) {
    const [absent, own] = [visit.absent.includes(eye), visit.eyes[eye]];
    const other = { left: "right", right: "left" }[eye];
    const unseen = !own || (own.label === null && own.outcome !== "blinded");
    if (!absent && !(visit.patient && unseen && visit.eyes[other])) return null;
    const onclick = () => setAbsent(eye, !absent);
    return h("button", { onclick }, absent ? "Undo: it is not absent" : "Record as absent");
  }

  function panelOf(item) {
    if (!panels.has(item.id)) {
      const viewer = createViewer(item.id, `Photograph ${item.name}`);
      const onfocusin = () => mark(item.id);
      const element = h("section", { class: "photograph card", tabindex: -1, onfocusin });
      panels.set(item.id, { viewer, element });
    }
    const panel = panels.get(item.id);
    if (panel.revision !== item.revision) {
      panel.revision = item.revision;
      panel.form = verdictForm(item, scale, (verdict) => change(item, "review", verdict));
      panel.viewer.show(look);
    }
    const siblings = visit.items.filter((each) => each.eye === item.eye);
    const tab = (each, i) =>
      h(
        "button",
        {
          class: each.review && "done",
          "aria-label": `Photograph ${i + 1}${each.review ? ", reviewed" : ""}`,
          "aria-pressed": each === item,
          onclick: () => draw(each),
        },
        i + 1,
      );
    const rename = async () => change(item, "identity", await askIdentity(item));
    panel.element.ariaLabel = EYES[eyeOf(item)];
    return fill(
      panel.element,
      h(
        "header",
        {},
        h("h2", {}, EYES[eyeOf(item)]),
        siblings.length > 1 && siblings.map(tab),
        h(
          "span",
          { class: "quiet file", title: item.name },
          item.name,
          item.file !== "present" && ` (${item.file})`,
        ),
        visit.last_date !== visit.date && h("span", { class: "quiet unbroken" }, item.date),
        absenceButton(item.eye),
        h(
          "button",
          { class: "plain", "data-key": "i", onclick: rename },
          "Patient and eye",
          key("I"),
        ),
      ),
      panel.viewer.element,
      panel.form,
    );
  }

  function mark(photograph) {
    activeId = photograph;
    for (const [each, { element }] of panels)
      element.classList.toggle("active", each === photograph);
  }

  function column(eye) {
    const own = visit.items.filter((item) => eyeOf(item) === eye);
    if (own.length) return panelOf(own.find((item) => item.id === front.get(eye)) ?? own.at(-1));
    const absent = h(
      "div",
      { class: "empty" },
      h("h2", {}, EYES[eye]),
      h("p", {}, visit.absent.includes(eye) ? "Recorded as absent" : "No photograph"),
      absenceButton(eye),
    );
    return (
      eye !== "unknown" && !visit.eyes.unknown && h("section", { class: "card absent" }, absent)
    );
  }

  function draw(active) {
    front.set(eyeOf(active), active.id);
    const done = visit.reviewed === visit.photographs;
    const state = done
      ? "Reviewed"
      : `${visit.reviewed} of ${count(visit.photographs, "photograph")} reviewed`;
    const others = visit.others.length > 0 && count(visit.others.length, "other visit");
    const reason = visit.reason && capital(visit.reason);
    const facts = [bearer(visit), day(visit), visit.camera, state, others, reason];
    fill(
      title,
      h("h1", {}, visit.patient ?? "No patient"),
      badge(visit.outcome),
      h("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    );
    fill(doubts, visit.held && doubtNotice(visit));
    const referred = ["urgent", "refer"].includes(visit.outcome);
    letter.disabled = !done || !visit.patient || (visit.held && !referred);
    letter.title = letter.disabled ? NO_LETTER : "";
    next.classList.toggle("primary", done);
    fill(eyes, Object.keys(EYES).map(column));
    fill(below, otherVisits(visit, scale), events(visit, scale));
    mark(active.id);
    panels.get(active.id).element.focus();
  }

  const toggle = (name, text, shortcut) =>
    h(
      "button",
      {
        "aria-pressed": false,
        "data-key": shortcut.toLowerCase(),
        onclick({ currentTarget }) {
          currentTarget.ariaPressed = look[name] = !look[name];
          for (const { viewer } of panels.values()) viewer.show(look);
        },
      },
      text,
      key(shortcut),
    );
  const print = () => window.open(`/review/visits/${visit.id}/letter`);
  const letter = h("button", { "data-key": "l", onclick: print }, "Letter", key("L"));
  const next = h(
    "button",
    { "data-key": "n", onclick: () => openNext(visit.id) },
    "Next visit",
    key("N"),
  );
  const tools = h(
    "div",
    { class: "tools" },
    toggle("redFree", "Red-free", "F"),
    toggle("evidence", "Evidence", "E"),
    letter,
    next,
  );

  function onKey(event) {
    const [by, items] = [{ j: 1, k: -1 }[event.key.toLowerCase()], ordered()];
    const { viewer } = panels.get(activeId);
    if (by) draw(items.at((items.findIndex((item) => item.id === activeId) + by) % items.length));
    else if (PANS[event.key] && viewer.zoomed()) viewer.pan(...PANS[event.key]);
    else return false;
    return true;
  }

  show(
    h("div", { class: "visit" }, h("div", { class: "heading" }, title, tools), doubts, eyes, below),
    onKey,
  );
  draw(unreviewed() ?? ordered()[0]);
}
