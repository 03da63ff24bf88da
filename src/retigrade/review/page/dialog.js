import { html, render } from "./html.js";

/**
 * Resolves to the form's values and the `button` that was pressed, or to null if it was cancelled.
 * Enter presses the first of `buttons`, so that one must lose nothing.
 */
export function ask(title, content, buttons = { save: "Save" }, cancel = "Cancel") {
  const dialog = document.createElement("dialog");
  return new Promise((resolve) => {
    const finish = (values) => {
      dialog.close();
      dialog.remove();
      resolve(values);
    };
    const onSubmit = (event) => {
      event.preventDefault();
      finish(Object.fromEntries(new FormData(event.target, event.submitter)));
    };
    const button = ([value, text], i) =>
      html`<button name="button" value=${value} class=${i ? "" : "primary"}>${text}</button>`;
    const form = html`
      <form onSubmit=${onSubmit} autocomplete="off">
        <h2>${title}</h2>
        ${content}
        <div class="buttons">
          ${Object.entries(buttons).map(button)}
          ${cancel && html`<button type="button" onClick=${() => finish(null)}>${cancel}</button>`}
        </div>
      </form>
    `;
    render(form, dialog);
    dialog.ariaLabel = title;
    // After Escape, `close` can come later than the next key, which would then be lost.
    for (const name of ["cancel", "close"]) dialog.addEventListener(name, () => finish(null));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** The name of the button that was pressed, or undefined. */
export async function choose(title, lines, buttons, cancel) {
  const content = lines.filter(Boolean).map((line) => html`<p>${line}</p>`);
  return (await ask(title, content, buttons, cancel))?.button;
}

export const isAsking = () => Boolean(document.querySelector("dialog"));
