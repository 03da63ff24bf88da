// The list of visits, its search and its filters. It refreshes itself while it is shown.

import { field, fill, h, key, select, table } from "./dom.js";
import { get } from "./server.js";
import { OUTCOMES, badge, bearer, capital, count, day, percent } from "./words.js";

const PAGE = 50;
const REFRESH_MS = 2000;
const STATES = { open: "To review", done: "Reviewed", all: "All" };

// It outlasts the view, and stays out of the address: a browser's history must hold no patient.
const search = { text: "", state: "open", outcome: "", since: "", until: "", offset: 0 };

function find(wanted, signal) {
  const given = Object.entries(wanted).filter(([, value]) => value);
  return get(`/review/visits?${new URLSearchParams(given)}`, { signal });
}

/** The most pressing visit under the worklist's filters, other than those in `passed`. */
export async function nextVisit(passed = new Set()) {
  const { visits } = await find({ ...search, state: "open", offset: 0, limit: 200 });
  return visits.find((visit) => !passed.has(visit.id))?.id ?? null;
}

export function eyeCell(visit, side, scale) {
  const eye = visit.eyes[side];
  if (visit.absent.includes(side)) return h("span", { class: "quiet" }, "Absent");
  if (!eye) return h("span", { class: "quiet" }, "No photograph");
  if (eye.label !== null) return scale.name(eye.label);
  return h("span", { class: "quiet" }, eye.outcome === "blinded" ? "Withheld" : "Not graded");
}

export function progress({ reviewed, photographs, graders, held }) {
  if (reviewed === photographs && held) return h("strong", {}, "Needs naming");
  if (reviewed === photographs) return h("span", { class: "done" }, graders.join(", "));
  return h("span", { class: "quiet" }, `${reviewed} of ${photographs}`);
}

function row(visit, scale) {
  const href = `#/visit/${visit.id}`;
  const { left, right, unknown } = visit.eyes;
  const eyes =
    unknown && !left && !right
      ? h(
          "td",
          { colspan: 2 },
          eyeCell(visit, "unknown", scale),
          h("span", { class: "quiet" }, " (unknown eye)"),
        )
      : ["right", "left"].map((side) => h("td", {}, eyeCell(visit, side, scale)));
  return h(
    "tr",
    { class: "link", onclick: (event) => event.target.closest("a") || (location.hash = href) },
    h("td", {}, badge(visit.outcome), visit.held && h("small", {}, "Held")),
    h(
      "th",
      { scope: "row" },
      h("a", { href }, visit.patient ?? visit.name),
      h("small", {}, visit.patient ? bearer(visit) : "No patient"),
    ),
    h("td", { class: "unbroken" }, day(visit), visit.camera && h("small", {}, visit.camera)),
    eyes,
    h("td", { class: "reason" }, h("small", {}, visit.reason && capital(visit.reason))),
    h("td", {}, visit.p_refer === null ? "–" : percent(visit.p_refer)),
    h("td", {}, progress(visit)),
  );
}

function nothing() {
  const filtered = search.text || search.outcome || search.since || search.until;
  const [title, hint] =
    filtered || search.state === "done"
      ? ["No visit matches", "Widen the search, or look under All."]
      : [
          "Nothing to review",
          "Drop photographs onto this page, or copy them into the served folder.",
        ];
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, hint));
}

export async function showWorklist({ scale, signal, show, openNext }) {
  const [tiles, notices, list] = ["tiles", "notices", "card"].map((c) => h("div", { class: c }));
  const subtitle = h("p", { class: "quiet" });
  let [shown, asked] = [{}, 0];

  const change = (values) => refresh(Object.assign(search, { offset: 0 }, values));
  const oninput = ({ target }) => change({ [target.name]: target.value });
  const input = (name, more) => h("input", { name, value: search[name], ...more });
  const filters = h(
    "div",
    { class: "filters", role: "search", oninput },
    field(
      "Search",
      input("text", {
        type: "search",
        placeholder: "Patient, file or camera",
        maxlength: 200,
        autocomplete: "off",
        "data-key": "/",
        onkeydown: (event) => event.key === "Enter" && step(1),
      }),
    ),
    field("Show", select({ name: "state" }, STATES, search.state)),
    field("From", input("since", { type: "date", max: "9999-12-31" })),
    field("To", input("until", { type: "date", max: "9999-12-31" })),
  );

  /** Redraw a part only if it has changed, and leave the keyboard's focus where it was. */
  function redraw(part, state, content) {
    const drawn = JSON.stringify(state);
    if (shown[part.className] === drawn) return;
    shown[part.className] = drawn;
    const name = (element) => element.href ?? element.name;
    const focused = part.contains(document.activeElement) && name(document.activeElement);
    fill(part, content());
    [...part.querySelectorAll("a, button")].find((each) => name(each) === focused)?.focus();
  }

  function tile(outcome, number) {
    const pressed = search.outcome === outcome;
    const onclick = () => change({ outcome: pressed ? "" : outcome });
    const figure = h("strong", {}, number.toLocaleString("en"));
    return h("button", { name: outcome, "aria-pressed": pressed, onclick }, badge(outcome), figure);
  }

  function pager({ visits, total }) {
    const [first, last] = [search.offset + 1, search.offset + visits.length];
    const turn = (name, by, disabled) =>
      h("button", { name, disabled, onclick: () => change({ offset: search.offset + by }) }, name);
    return h(
      "div",
      { class: "pager" },
      h("span", { class: "quiet" }, `${first}–${last} of ${count(total, "visit")}`),
      total > PAGE && [turn("Previous", -PAGE, first === 1), turn("Next", PAGE, last === total)],
    );
  }

  async function refresh() {
    const mine = ++asked;
    const found = await find({ ...search, limit: PAGE }, signal).catch((error) => {
      if (mine === asked) fill(subtitle, h("strong", { class: "fault" }, error.message));
    });
    if (!found || mine !== asked) return;
    if (search.offset && !found.visits.length) return change({});
    const open = Object.values(found.open).reduce((sum, n) => sum + n);
    const waiting = found.waiting > 0 && ` · ${count(found.waiting, "file")} still to grade`;
    fill(subtitle, `${count(open, "visit")} to review`, waiting);
    redraw(tiles, [found.open, search.outcome], () =>
      Object.keys(OUTCOMES).map((outcome) => tile(outcome, found.open[outcome])),
    );
    redraw(notices, found.notices, () =>
      found.notices.map((notice) => {
        const [heading, ...lines] = notice.split("\n");
        if (!lines.length) return h("p", {}, heading);
        return h(
          "details",
          {},
          h("summary", {}, heading.replace(/:$/, "")),
          h("pre", {}, lines.join("\n")),
        );
      }),
    );
    const headings = [
      "Decision",
      "Patient",
      "Visit",
      "Right eye",
      "Left eye",
      "Reason",
      "Referable",
      "Reviewed",
    ];
    redraw(list, [found.visits, found.total, search], () =>
      found.total
        ? [
            table(
              headings,
              found.visits.map((v) => row(v, scale)),
            ),
            pager(found),
          ]
        : nothing(),
    );
  }

  function step(by) {
    const links = [...list.querySelectorAll("tbody a")];
    links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
    return true;
  }

  async function keepFresh() {
    if (signal.aborted) return;
    await refresh();
    setTimeout(keepFresh, REFRESH_MS);
  }

  await keepFresh();
  const start = h(
    "button",
    { class: "primary", "data-key": "n", onclick: () => openNext() },
    "Start reviewing",
    key("N"),
  );
  const heading = h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, "Worklist"), subtitle),
    start,
  );
  show(h("div", { class: "sheet" }, heading, tiles, filters, notices, list), (event) => {
    const by = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[event.key.toLowerCase()];
    return by && step(by);
  });
}
