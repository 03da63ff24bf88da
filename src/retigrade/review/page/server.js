// Requests to the server. One that finds nobody signed in asks for that, and is sent again.

import { ask } from "./dialog.js";
import { field, html } from "./html.js";
import { newWork, state, update } from "./state.js";

const PATIENCE_MS = 120_000;
const DESK = crypto.getRandomValues(new Uint32Array(3)).join("-"); // this page among the open ones
const SILENCE = "The server does not answer. Check that it is running.";

export class Refusal extends Error {
  constructor(status, detail, signIn) {
    super(detail);
    Object.assign(this, { status, signIn });
  }
}

async function send(url, { body, headers, ...options } = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  let response, text;
  try {
    response = await fetch(url, {
      ...options,
      body: isJson ? JSON.stringify(body) : body,
      signal: body instanceof FormData ? null : AbortSignal.timeout(PATIENCE_MS),
      headers: {
        "Retigrade-Desk": DESK,
        "Retigrade-Grader": encodeURIComponent(state.grader ?? ""),
        "Retigrade-Idle": Math.round((Date.now() - state.touched) / 1000),
        ...(isJson && { "Content-Type": "application/json" }),
        ...headers,
      },
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, SILENCE);
  }
  const answer = response.headers.get("Content-Type")?.includes("json") && text && JSON.parse(text);
  if (response.ok) return answer;
  throw new Refusal(response.status, answer.detail ?? SILENCE, answer.sign_in);
}

let signingIn = null;

export async function request(url, options) {
  for (;;) {
    await signingIn;
    try {
      return await send(url, options);
    } catch (error) {
      if (!error.signIn) throw error;
      signingIn ??= signIn(error.signIn).finally(() => (signingIn = null));
    }
  }
}

export const post = (url, body) => request(url, { method: "POST", body });

/** For a picture or a link, which can send no header. */
export const address = (path, query = []) =>
  `${path}?${new URLSearchParams([...query, ["grader", state.grader ?? ""]])}`;

/** Others may then be sent to the visit that this page had open. */
export const leaveDesk = () =>
  send("/review/desk", { method: "DELETE", keepalive: true }).catch(() => {});

/** Nothing of this grader's is left, and no request of theirs is sent. */
export function startAfresh() {
  update({ work: newWork(), signingIn: true });
  history.replaceState(null, "", "#/");
  location.reload();
  return new Promise(() => {});
}

/** No patient stays behind the box. What the grader had entered comes back afterwards. */
async function signIn(means) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  update({ signingIn: true });
  await (means === "account" ? askForAccount() : askForToken());
  state.work.faults.clear();
  update({ signingIn: false });
}

const askToSignIn = (fields, hint) =>
  ask("Sign in", html`${fields}<p class="quiet">${hint}</p>`, { in: "Sign in" }, null);

async function askForToken() {
  for (let hint = "Whoever runs this server has it."; ;) {
    const input = html`<input name="token" type="password" required pattern="\\s*[!-~]+\\s*" />`;
    const answer = await askToSignIn(field("Token", input), hint);
    if (!answer) continue;
    const headers = { Authorization: `Bearer ${answer.token.trim()}` };
    try {
      return await send("/review/session", { method: "POST", headers });
    } catch (error) {
      if (error.signIn === "account") return;
      hint = error.signIn ? "That is not the token." : error.message;
    }
  }
}

async function askForAccount() {
  let [name, hint] = [state.grader ?? "", "Whoever runs this server makes the accounts."];
  for (;;) {
    const password = { type: "password", autocomplete: "current-password", autofocus: !!name };
    const answer = await askToSignIn(
      [
        field("Name", html`<input name="name" value=${name} required autocomplete="username" />`),
        field("Password", html`<input name="password" required ...${password} />`),
      ],
      hint,
    );
    if (!answer) continue;
    name = answer.name;
    try {
      const body = { name, password: answer.password };
      const { account } = await send("/review/sign-in", { method: "POST", body });
      if (state.grader && state.grader !== account) await startAfresh();
      return update({ grader: account, hasAccount: true });
    } catch (error) {
      hint = error.message;
    }
  }
}
