// The lesions by kind, the disc and the fovea, drawn over a photograph.

import { html } from "./html.js";
import { request } from "./server.js";
import { state, update } from "./state.js";

const NAMES = {
  microaneurysms: "Microaneurysms",
  haemorrhages: "Haemorrhages",
  hard_exudates: "Hard exudates",
  soft_exudates: "Soft exudates",
  disc: "Disc",
  fovea: "Fovea",
};

export function toggleLayers() {
  const { layers, work } = state;
  for (const [id, found] of work.shapes) if (found.remark) work.shapes.delete(id); // a new try
  update({ layers: { ...layers, on: !layers.on } });
}

/** They are asked for when they are first wanted. Until then there is only a `remark`. */
function shapesOf({ id }) {
  const { shapes } = state.work;
  if (!shapes.has(id)) {
    shapes.set(id, { remark: "Finding lesions…" });
    request(`/review/photographs/${id}/layers`)
      .catch((error) => ({ remark: error.message }))
      .then((found) => {
        shapes.set(id, found);
        update();
      });
  }
  return shapes.get(id);
}

function drawing({ size, lesions, disc, fovea, disc_diameter: diameter }) {
  const shapes = {};
  for (const [kind, outlines] of Object.entries(lesions)) {
    shapes[kind] = outlines.map((points) => html`<polygon points=${points.join(" ")} />`);
  }
  shapes.disc = disc && html`<circle cx=${disc[0]} cy=${disc[1]} r=${diameter / 2} />`;
  const arm = diameter / 8;
  shapes.fovea =
    fovea &&
    html`<circle cx=${fovea[0]} cy=${fovea[1]} r=${diameter} />
      <path d="M ${fovea.join(" ")} m ${-arm} 0 h ${2 * arm} m ${-arm} ${-arm} v ${2 * arm}" />`;
  const shown = Object.entries(shapes).filter(([kind]) => !state.layers.hidden.has(kind));
  return html`<svg class="layers" viewBox="0 0 ${size.join(" ")}" aria-hidden="true">
    ${shown.map(([kind, drawn]) => html`<g key=${kind} class=${kind}>${drawn}</g>`)}
  </svg>`;
}

function legend(found, signs) {
  const { hidden } = state.layers;
  function box(kind) {
    function onChange() {
      if (!hidden.delete(kind)) hidden.add(kind);
      update();
    }
    return html`<label class=${kind}>
      <input type="checkbox" checked=${!hidden.has(kind)} onChange=${onChange} />
      ${NAMES[kind]} ${signs[kind]}
    </label>`;
  }
  const kinds = Object.keys(NAMES).filter((kind) => found.lesions[kind] ?? found[kind]);
  return html`<div class="kinds" role="group" aria-label="Layers">${kinds.map(box)}</div>`;
}

/** What lies `over` the picture and its `legend`, or a `remark` on why there is none. */
export function layersOf(item) {
  if (!state.layers.on) return {};
  if (item.blinded) return { remark: "No lesions until you have graded." };
  const found = shapesOf(item);
  if (found.remark) return found;
  const isSmall = !Object.keys(found.lesions).length;
  const remark = isSmall && "The picture is too small to look for lesions.";
  return { over: drawing(found), legend: legend(found, item.answer.signs), remark };
}
