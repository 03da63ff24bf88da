// Keeps `state.data` as the server has it, and tells the grader what others have changed.

import { isAsking } from "./dialog.js";
import { dropIfSaved, itemOf, reviewsOf } from "./drafts.js";
import { findGrader } from "./grader.js";
import { isTyping } from "./html.js";
import { request } from "./server.js";
import { activate, bringForward, inFront, ordered, toReview } from "./sight.js";
import { announce, state, update, warn } from "./state.js";
import { EYES, FIRST_DAY, eyeOf, formWords, joined, reviewWords, scaleOf } from "./words.js";

export const PAGE = 50; // rows of the worklist

/** The worklist's filters. A year that is still being typed is none yet. */
export function filters() {
  const isSet = ([name, value]) =>
    value && (!["since", "until"].includes(name) || value >= FIRST_DAY);
  return Object.fromEntries(Object.entries(state.search).filter(isSet));
}

export const findVisits = (more) =>
  request(`/review/visits?${new URLSearchParams({ ...filters(), ...more })}`);

const LOADERS = {
  async worklist() {
    const [found, notices] = await Promise.all([
      findVisits({ limit: PAGE }),
      request(`/review/notices?most=${state.most}`),
    ]);
    if (found.visits.length || !state.search.offset) return { ...found, notices };
    state.search.offset = 0;
    return LOADERS.worklist();
  },
  async visit() {
    try {
      return await request(`/review/visits/${state.id}`);
    } catch (error) {
      if (error.status !== 404 || !state.work.active) throw error;
      return request(`/review/photographs/${state.work.active}/visit`); // it has joined another
    }
  },
  /** Its counts take long, so they are not kept fresh. */
  async quality() {
    if (!state.data) return request("/review/assurance");
    await request("/review/session");
    return state.data;
  },
  appointments: () => request("/review/appointments"),
  aside: () => request(`/review/aside?most=${state.most}`),
};

export const isView = (name) => Object.hasOwn(LOADERS, name);

let [asked, answered] = [0, 0];

export async function refresh() {
  const [mine, { work }] = [++asked, state];
  const isCurrent = () => work === state.work && mine > answered;
  try {
    if (!state.scale) await start();
    const data = await LOADERS[state.view]();
    if (!isCurrent()) return;
    answered = mine;
    if (state.fault) work.faults.clear();
    if (state.view !== "visit") update({ data, fault: null });
    else if (!work.pending) adopt(data); // else the save's own answer is on its way
  } catch (error) {
    if (!isCurrent()) return;
    if (error.status === 404 && state.data?.items) forget(state.data.items);
    update({ fault: error.message, data: error.status === 404 ? null : state.data });
  }
}

export async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, state.view === "visit" ? 1000 : 2000);
}

async function start() {
  await findGrader();
  const first = await request("/v1/model");
  update({ models: first.models ?? [first], scale: scaleOf(first.task) });
}

/** Show a visit as it stands now. `own` is the photograph that this page has just changed. */
export function adopt(visit, own) {
  const { work, data: before } = state;
  if (before && visit.event < before.event) return;
  const was = new Map(before?.items.map((item) => [item.id, item]));
  const address = `#/visit/${visit.id}`;
  if (location.hash === state.address) history.replaceState(null, "", address);
  Object.assign(state, { data: visit, id: visit.id, address, fault: null });
  for (const item of visit.items) {
    if (item.id === own || !was.has(item.id)) work.known.set(item.id, reviewsOf(item));
    else tellOfChanges(was.get(item.id), item);
    if (before?.id === visit.id && !was.has(item.id)) work.arrivals.push(item.id);
    dropIfSaved(item);
  }
  forget(
    [...was.values()].filter((item) => !itemOf(item.id) && item.id !== own),
    !own,
  );
  update();
  if (!itemOf(work.active)) (before ? bringForward : activate)(firstToSee(visit));
  showArrivals();
}

function firstToSee(visit) {
  const ofEye = (item) => visit.items.filter((each) => each.eye === item.eye);
  const fronts = ordered(visit).filter((item) => item === inFront(ofEye(item)));
  return fronts.find(toReview) ?? ordered(visit).find(toReview) ?? fronts[0];
}

function tellOfChanges(was, item) {
  const topic = `changed ${item.id}`;
  if (was.patient !== item.patient || was.eye !== item.eye) {
    const filed = `${item.patient ?? "no patient"}, ${EYES[eyeOf(item)].toLowerCase()}`;
    warn(`${item.name} is now filed under ${filed}.`, topic);
  }
  const earlier = new Set(was.readings.map((each) => JSON.stringify(each)));
  const added = item.readings.findLast((each) => !earlier.has(JSON.stringify(each)));
  if (added) {
    const said = joined([reviewWords(added), added.refer && "referred whatever the grade"], ", ");
    warn(`${added.grader} reviewed ${item.name} while you had it open. ${said}.`, item.id);
  } else if (item.awaits && item.blinded && !was.blinded) {
    warn(`Another grader has read ${item.name}. Yours is now a further reading.`, item.id);
  } else if (was.answer && item.answer && was.reason !== item.reason) {
    warn(`The model has read ${item.name} again, and its answer has changed.`, topic);
  }
}

/** Photographs have left the visit. What was entered for them is at least told. */
function forget(items, tell = true) {
  for (const { id, name } of items) {
    const draft = state.work.drafts.get(id);
    state.work.drafts.delete(id);
    const lost = draft && `You had entered ${formWords(draft)}, which is not saved.`;
    if (tell || draft) warn(joined([`${name} has left this visit.`, lost], " "), id);
  }
}

/** Not while a note is being typed, whose further letters would then act as keys. */
function showArrivals() {
  if (isTyping() || isAsking()) return;
  const { work } = state;
  for (const item of work.arrivals.splice(0).map(itemOf).filter(Boolean)) {
    const active = itemOf(work.active);
    const isBusy = toReview(active) || work.drafts.has(active.id);
    work.front.set(eyeOf(item), item.id);
    if (active.eye === item.eye || !isBusy) bringForward(item);
    announce(`A new photograph has arrived: ${item.name}.`);
  }
}
