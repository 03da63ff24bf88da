// Requests to the server. One that lacks the token asks for it, and is sent again.

import { ask } from "./dialog.js";
import { field, fill, h } from "./dom.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

let signingIn = null;

/** No patient stays behind the box. What the grader had typed comes back afterwards. */
async function signIn() {
  const main = document.querySelector("main");
  const [view, hash] = [[...main.children], location.hash];
  for (const part of document.querySelectorAll("main, #alert, #status")) fill(part);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  await askForToken();
  if (location.hash === hash && !main.children.length) fill(main, view);
}

async function askForToken() {
  for (let hint = "Whoever runs this server has it."; ; hint = "That is not the token.") {
    const input = h("input", {
      name: "token",
      type: "password",
      required: true,
      pattern: "[!-~]+",
    });
    const content = [field("Token", input), h("p", { class: "quiet" }, hint)];
    const answer = await ask("Sign in", content, { accept: "Sign in", cancel: null });
    if (!answer) continue;
    const headers = { Authorization: `Bearer ${answer.token}` };
    if ((await fetch("/review/session", { method: "POST", headers })).ok) return;
  }
}

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Refusal(0, "The server does not answer. Check that it is running, then try again.");
  });
  if (response.status === 401) {
    await (signingIn ??= signIn().finally(() => (signingIn = null)));
    return request(url, options);
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail ?? response.statusText);
}

export const get = async (url, options) => (await request(url, options)).json();

export const post = (url, values) =>
  get(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(values),
  });
