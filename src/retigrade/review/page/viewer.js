// One photograph under a magnifier: wheel, drag, pinch or keys.

import { fill, h } from "./dom.js";
import { request } from "./server.js";

const MAX_ZOOM = 32;

export function createViewer(id, description) {
  const image = h("img", { alt: description, draggable: "false", hidden: true });
  const caption = h("p", { class: "caption" });
  const factor = h("span", {});
  const place = { zoom: 1, x: 0, y: 0 }; // the offset is in widths and heights of the frame
  const pointers = new Map();
  let wanted = null;

  function draw() {
    const reach = (place.zoom - 1) / 2;
    for (const axis of ["x", "y"]) place[axis] = Math.max(-reach, Math.min(reach, place[axis]));
    // Laid out at its size and not scaled as a layer, so that the browser draws every pixel.
    Object.assign(image.style, {
      width: `${100 * place.zoom}%`,
      height: `${100 * place.zoom}%`,
      left: `${100 * (place.x - reach)}%`,
      top: `${100 * (place.y - reach)}%`,
    });
    fill(factor, `${place.zoom.toFixed(1)}×`);
  }

  /** The point under `about`, or else the middle, stays where it is. */
  function zoom(by, about) {
    const box = stage.getBoundingClientRect();
    const x = about ? (about.clientX - box.left) / box.width - 0.5 : 0;
    const y = about ? (about.clientY - box.top) / box.height - 0.5 : 0;
    const ratio = Math.max(1, Math.min(MAX_ZOOM, place.zoom * by)) / place.zoom;
    place.zoom *= ratio;
    place.x = x + (place.x - x) * ratio;
    place.y = y + (place.y - y) * ratio;
    draw();
  }

  function pan(x, y) {
    place.x += x;
    place.y += y;
    draw();
  }

  function onpointermove(event) {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((each) => each !== event);
    const gap = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY);
    if (other) return zoom(gap(event) / Math.max(1, gap(before)), other);
    const [x, y] = [event.clientX - before.clientX, event.clientY - before.clientY];
    pan(x / stage.clientWidth, y / stage.clientHeight);
  }

  const stage = h(
    "div",
    {
      class: "stage",
      onpointermove,
      onpointerdown(event) {
        stage.setPointerCapture(event.pointerId);
        pointers.set(event.pointerId, event);
      },
      onlostpointercapture: (event) => pointers.delete(event.pointerId),
      ondblclick: (event) => zoom(place.zoom > 1 ? 0 : 3, event),
      onwheel(event) {
        event.preventDefault();
        zoom(Math.exp(-event.deltaY / 400), event);
      },
    },
    image,
  );

  const button = (name, key, text, onclick) =>
    h(
      "button",
      { "aria-label": name, title: `${name} (${key.toUpperCase()})`, "data-key": key, onclick },
      text,
    );
  const element = h(
    "div",
    { class: "viewer" },
    stage,
    caption,
    h(
      "div",
      { class: "zoom" },
      button("Zoom in", "+", "+", () => zoom(1.5)),
      button("Zoom out", "-", "−", () => zoom(1 / 1.5)),
      button("Fit", "z", factor, () => zoom(0)),
      button("Enlarge", "x", "⤢", () => element.closest(".eyes").classList.toggle("enlarged")),
    ),
  );

  /** Null if it cannot be had, with the reason in `faults`. */
  async function load(url, faults) {
    const loading = Object.assign(new Image(), { src: url });
    try {
      await loading.decode();
      return loading;
    } catch {
      const reason = await request(url).then(
        () => "The browser cannot show it.",
        (e) => e.message,
      );
      faults.push(reason);
      return null;
    }
  }

  const loaded = new Map();

  /** The caption always says what is shown, and the last picture stays until the next is there. */
  async function show({ redFree, evidence }) {
    const url = (map) => `/review/photographs/${id}/picture?red_free=${redFree}&evidence=${map}`;
    const [mine, faults] = [(wanted = Symbol()), []];
    fill(caption, "Loading…");
    for (const map of evidence ? [true, false] : [false]) {
      const picture = loaded.get(url(map)) ?? (await load(url(map), faults));
      if (mine !== wanted) return;
      if (!picture) continue;
      loaded.set(url(map), picture);
      Object.assign(image, { src: picture.src, hidden: false });
      const names = [redFree && "Red-free", map && "Evidence map", ...faults];
      return fill(caption, names.filter(Boolean).join(" · "));
    }
    image.hidden = true;
    fill(caption, `No picture: ${faults.at(-1)}`);
  }

  draw();
  return { element, show, pan, zoomed: () => place.zoom > 1 };
}
