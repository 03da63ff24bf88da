import { h } from "./dom.js";

/** Resolves to the form's values, or to null if it was cancelled. */
export function ask(title, content, { accept = "Save", cancel = "Cancel" } = {}) {
  return new Promise((resolve) => {
    const finish = (values) => {
      dialog.close();
      dialog.remove();
      resolve(values);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      finish(Object.fromEntries(new FormData(event.target)));
    };
    const buttons = h(
      "div",
      { class: "buttons" },
      cancel && h("button", { type: "button", onclick: () => finish(null) }, cancel),
      h("button", { class: "primary" }, accept),
    );
    const dialog = h(
      "dialog",
      { "aria-label": title, onclose: () => finish(null) },
      h("form", { onsubmit, autocomplete: "off" }, h("h2", {}, title), content, buttons),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
