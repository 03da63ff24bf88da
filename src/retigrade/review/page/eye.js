// One eye of a visit: the photograph that is in front, with its viewer and its form.

import { earlierOf } from "./earlier.js";
import { rename, setAbsent, setAside } from "./filing.js";
import { classes, html, key } from "./html.js";
import { layersOf } from "./layers.js";
import { activate, inFront } from "./sight.js";
import { state } from "./state.js";
import { verdictForm } from "./verdict.js";
import { stage, zoomButtons } from "./viewer.js";
import { EYES, eyeOf, joined } from "./words.js";

/** For an eye that nothing shows, once there is a photograph of the other. */
function absenceButton(visit, eye) {
  const [absent, own] = [visit.absent.includes(eye), visit.eyes[eye]];
  const other = { left: "right", right: "left" }[eye];
  const unseen = !own || (own.label === null && own.outcome !== "blinded");
  if (!absent && !(visit.patient && unseen && visit.eyes[other])) return null;
  return html`<button onClick=${() => setAbsent(eye, !absent)}>
    ${absent ? "Undo: it is not absent" : "Record as absent"}
  </button>`;
}

function tabs(own, shown) {
  function tab(item, i) {
    const isUnsaved = state.work.drafts.has(item.id);
    const name = [`Photograph ${i + 1}`, item.review && "reviewed", isUnsaved && "not saved"];
    return html`<button
      class=${classes(isUnsaved ? "unsaved" : item.review && "done")}
      aria-label=${joined(name, ", ")}
      aria-pressed=${item === shown}
      onClick=${() => activate(item)}
    >
      ${i + 1}
    </button>`;
  }
  return own.length > 1 && own.map(tab);
}

function photograph(visit, own) {
  const [item, { work }] = [inFront(own), state];
  const [layers, earlier] = [layersOf(item), earlierOf(item)];
  const look = () => activate(item, { scroll: false });
  const remark = joined([item.copy_of && `A copy of ${item.copy_of}`, layers.remark]);
  return html`
    <section
      key=${item.id}
      class=${classes("photograph card", item.id === work.active && "active")}
      data-id=${item.id}
      aria-label=${EYES[eyeOf(item)]}
      tabindex="-1"
      onFocusIn=${look}
      onPointerDown=${look}
    >
      <header>
        <h2>${EYES[eyeOf(item)]}</h2>
        ${tabs(own, item)}
        <span class="quiet file" title=${item.name}>
          ${item.name}${item.file !== "present" && ` (${item.file})`}
        </span>
        ${visit.last_date !== visit.date && html`<span class="quiet unbroken">${item.date}</span>`}
        ${absenceButton(visit, item.eye)}
        <button class="plain" data-key="s" onClick=${() => setAside(item)}>Set aside</button>
        <button class="plain" data-key="i" onClick=${() => rename(item)}>
          Patient and eye${key("I")}
        </button>
      </header>
      <div class="viewer" onWheel=${look}>
        ${stage(item, { evidence: work.look.evidence, over: layers.over, remark })}
        ${earlier.picture} ${layers.legend} ${zoomButtons(item.id)}
      </div>
      ${earlier.line} ${verdictForm(item)}
    </section>
  `;
}

export function eyeColumn(visit, eye) {
  const own = visit.items.filter((item) => eyeOf(item) === eye);
  if (own.length) return photograph(visit, own);
  if (eye === "unknown" || visit.eyes.unknown) return null;
  return html`
    <section key=${eye} class="card absent">
      <div class="empty">
        <h2>${EYES[eye]}</h2>
        <p>${visit.absent.includes(eye) ? "Recorded as absent" : "No photograph"}</p>
        ${absenceButton(visit, eye)}
      </div>
    </section>
  `;
}
