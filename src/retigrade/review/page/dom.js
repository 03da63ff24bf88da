// Elements are built here and nowhere else. Strings become text nodes, never markup.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** The key that presses a button, as printed on it. */
export const key = (name) => h("kbd", { "aria-hidden": true }, name);

export const select = (properties, options, chosen) =>
  h(
    "select",
    properties,
    Object.entries(options).map(([value, text]) =>
      h("option", { value, selected: value === chosen }, text),
    ),
  );

export const field = (label, control) =>
  h("label", { class: "field" }, h("span", {}, label), control);

export const table = (headings, rows) =>
  h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h("tbody", {}, rows),
  );
