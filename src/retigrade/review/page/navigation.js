// Leaving one view for another. Every way out of a visit comes through `leave`.

import { hasUnsaved } from "./drafts.js";
import { askName } from "./grader.js";
import { filters, isView, refresh } from "./live.js";
import { settle } from "./reviewing.js";
import { leaveDesk, post, request, startAfresh } from "./server.js";
import { panelOf } from "./sight.js";
import { announce, newWork, state, update } from "./state.js";

/** Take up the view that the address names. `refresh` then fills it. */
export function route() {
  const [, name, id] = location.hash.split("/");
  const view = isView(name) ? name : "worklist";
  if (state.view === "visit" && view !== "visit") leaveDesk();
  if (view === "worklist") state.passed.clear();
  update({
    address: location.hash,
    view,
    id: Number(id) || 0,
    data: null,
    fault: null,
    work: newWork(),
    most: 20,
    alerts: new Map([...state.alerts].filter(([topic]) => topic === "keys" && state.leaving)),
    status: "",
  });
}

/** `then` runs once nothing is unsaved. Until it is over, keys reach no patient. */
export async function leave(then) {
  if (state.leaving) return;
  state.alerts.delete("keys");
  update({ leaving: true });
  try {
    if (await settle()) await then();
  } finally {
    update({ leaving: false });
    if (document.activeElement === document.body) {
      const panel = panelOf(state.work.active) ?? document.querySelector("main");
      panel.focus({ preventScroll: true });
    }
  }
}

export async function go(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  route();
  await refresh();
}

/** The address has changed already, so while anything is unsaved it is put back. */
export async function followAddress() {
  const wanted = location.hash;
  if (!hasUnsaved()) return go(wanted);
  history.pushState(null, "", state.address);
  await leave(() => go(wanted));
}

export const openNext = () =>
  leave(async () => {
    if (state.view === "visit") state.passed.add(state.id);
    const { id } = await post("/review/next", { ...filters(), passed: [...state.passed] });
    await go(id ? `#/visit/${id}` : "#/");
    if (!id) announce("No further visit for you to review.");
  });

export const changeGrader = () =>
  leave(async () => {
    if (!state.hasAccount) {
      await askName();
      return go(location.hash); // another grader may be shown other things
    }
    await leaveDesk();
    await request("/review/session", { method: "DELETE" });
    await startAfresh();
  });
