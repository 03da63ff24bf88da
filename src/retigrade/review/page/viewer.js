// One photograph under a magnifier: wheel, drag, pinch or keys.

import { html } from "./html.js";
import { address, request } from "./server.js";
import { state, update } from "./state.js";
import { joined } from "./words.js";

const MAX_ZOOM = 32;
const pointers = new Map();

/** A file that has come back gets a new address, and so a new try. */
export const pictureAddress = ({ id, file }, view) =>
  address(`/review/photographs/${id}/picture`, Object.entries({ ...view, file }));

/** The offset is in widths and heights of the frame. */
export const placeOf = (id) => state.work.places.get(id) ?? { zoom: 1, x: 0, y: 0 };

function move(id, { zoom, x, y }) {
  const within = (offset) => Math.max((1 - zoom) / 2, Math.min((zoom - 1) / 2, offset));
  state.work.places.set(id, { zoom, x: within(x), y: within(y) });
  update();
}

export function pan(id, across, down) {
  const { zoom, x, y } = placeOf(id);
  move(id, { zoom, x: x + across, y: y + down });
}

/** The point under `about` in the `stage`, or else the middle, stays where it is. */
function zoom(id, by, stage, about) {
  const [place, box] = [placeOf(id), stage?.getBoundingClientRect()];
  const x = box ? (about.clientX - box.left) / box.width - 0.5 : 0;
  const y = box ? (about.clientY - box.top) / box.height - 0.5 : 0;
  const ratio = Math.max(1, Math.min(MAX_ZOOM, place.zoom * by)) / place.zoom;
  move(id, {
    zoom: place.zoom * ratio,
    x: x + (place.x - x) * ratio,
    y: y + (place.y - y) * ratio,
  });
}

function gestures(id) {
  return {
    onPointerDown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    },
    onPointerMove(event) {
      const [before, stage] = [pointers.get(event.pointerId), event.currentTarget];
      if (!before) return;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((each) => each !== event);
      const gap = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY);
      if (other) return zoom(id, gap(event) / Math.max(1, gap(before)), stage, other);
      const [x, y] = [event.clientX - before.clientX, event.clientY - before.clientY];
      pan(id, x / stage.clientWidth, y / stage.clientHeight);
    },
    onDblClick: (event) => zoom(id, placeOf(id).zoom > 1 ? 0 : 3, event.currentTarget, event),
    onWheel(event) {
      event.preventDefault();
      zoom(id, Math.exp(-event.deltaY / 400), event.currentTarget, event);
    },
  };
}

// On the window, since a stage may be gone before the finger is lifted.
for (const kind of ["pointerup", "pointercancel"]) {
  window.addEventListener(kind, (event) => pointers.delete(event.pointerId));
}

async function noteFault(url) {
  const { faults } = state.work;
  const asked = request(url).then(() => "The browser cannot show it.");
  faults.set(url, await asked.catch((error) => error.message));
  update();
}

/** The caption always says what is shown, and the last picture stays until the next is there. */
function picture(item, withEvidence) {
  const { look, faults, loaded } = state.work;
  const urlOf = (evidence) => pictureAddress(item, { red_free: look.redFree, evidence });
  const refused = withEvidence && item.blinded && "No evidence map until you have graded.";
  const noMap = refused || (withEvidence && faults.get(urlOf(true)));
  const evidence = withEvidence && !noMap;
  const url = urlOf(evidence);
  if (faults.has(url)) return { caption: `No picture: ${faults.get(url)}` };
  const names = [look.redFree && "Red-free", evidence && "Evidence map", noMap];
  return { url, caption: loaded.get(item.id) === url ? joined(names) : "Loading…" };
}

/** `over` is drawn on the picture and moves with it. */
export function stage(item, { evidence = false, over, remark } = {}) {
  const { loaded } = state.work;
  const [{ url, caption }, { zoom, x, y }] = [picture(item, evidence), placeOf(item.id)];
  // Laid out at its size and not scaled as a layer, so that the browser draws every pixel.
  const style = {
    width: `${100 * zoom}%`,
    height: `${100 * zoom}%`,
    left: `${100 * (x - (zoom - 1) / 2)}%`,
    top: `${100 * (y - (zoom - 1) / 2)}%`,
  };
  function onLoad() {
    loaded.set(item.id, url);
    update();
  }
  const image = { src: url, hidden: !loaded.has(item.id), onLoad, onError: () => noteFault(url) };
  return html`
    <div key=${item.id} class="frame">
      <div class="stage" ...${gestures(item.id)}>
        <div class="moved" style=${style}>
          ${url && html`<img alt="Photograph ${item.name}" draggable=${false} ...${image} />`}
          ${url && over}
        </div>
      </div>
      <p class="caption">${joined([remark, caption]) || null}</p>
    </div>
  `;
}

export function zoomButtons(id) {
  const button = (name, key, text, onClick) => html`
    <button aria-label=${name} title="${name} (${key.toUpperCase()})" data-key=${key} onClick=${onClick}>
      ${text}
    </button>
  `;
  return html`
    <div class="zoom">
      ${button("Zoom in", "+", "+", () => zoom(id, 1.5))}
      ${button("Zoom out", "-", "−", () => zoom(id, 1 / 1.5))}
      ${button("Fit", "z", `${placeOf(id).zoom.toFixed(1)}×`, () => zoom(id, 0))}
      ${button("Enlarge", "x", "⤢", () => toggleLook("enlarged"))}
    </div>
  `;
}

export function toggleLook(name) {
  state.work.look[name] = !state.work.look[name];
  update();
}
