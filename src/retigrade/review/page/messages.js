// What went wrong stays at the top until it is dismissed; what went well shows at the foot.

import { fill, h } from "./dom.js";

const banner = document.querySelector("#alert");

export function complain(...lines) {
  fill(
    banner,
    h(
      "div",
      {},
      lines.map((line) => h("p", {}, line)),
    ),
    h("button", { onclick: dismiss }, "Dismiss"),
  );
}

export const dismiss = () => fill(banner);

export const announce = (text) => fill(document.querySelector("#status"), text);
