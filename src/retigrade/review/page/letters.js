// Letters and reports. Each waits until nothing is unsaved, so that it says what the grader meant.

import { choose } from "./dialog.js";
import { findVisits, refresh } from "./live.js";
import { leave } from "./navigation.js";
import { address, post } from "./server.js";
import { announce, complain, state } from "./state.js";
import { count } from "./words.js";

const BATCH = 200;

function openTab(url) {
  if (window.open(url)) return true;
  complain("The browser has blocked the new tab. Press the button again.", "letter");
  return false;
}

export const openLetter = () =>
  leave(async () => {
    state.alerts.delete("letter");
    await refresh();
    if (state.fault) complain(state.fault, "letter");
    else if (state.data.unfinished) complain(`No letter yet: ${state.data.unfinished}.`, "letter");
    else openTab(address(`/review/visits/${state.id}/letter`));
  });

export const reportAddress = (ending) => address(`/review/visits/${state.id}/report.${ending}`);

export const openReport = () => leave(() => openTab(reportAddress("pdf")));

/** Those under the worklist's filters that were not printed yet, or have changed since. */
export async function printLetters() {
  const { visits, total } = await findVisits({ state: "letters", offset: 0, limit: BATCH });
  if (!total) return announce("No letter waits to be printed.");
  const numbers = visits.map(({ id }) => ["visit", id]);
  if (!openTab(address("/review/letters", numbers))) return;
  const letters = count(visits.length, "letter");
  const answer = await choose(
    `Print the ${letters} in the new tab`,
    [
      "Letters that you mark as printed are left out of the next batch, unless they change.",
      total > BATCH && `The next batches have ${count(total - BATCH, "more letter")}.`,
    ],
    { later: "Not printed", printed: "Mark as printed" },
    null,
  );
  if (answer !== "printed") return;
  await post("/review/letters/printed", Object.fromEntries(visits.map((v) => [v.id, v.letter])));
  announce(`Marked ${letters} as printed.`);
  await refresh();
}
