// The same eye at the patient's earlier visits, beside today's.

import { html, key, options } from "./html.js";
import { state, update } from "./state.js";
import { pictureAddress, stage, toggleLook } from "./viewer.js";
import { badge, day, outcomeOf, reviewWords } from "./words.js";

/** The `picture` for the viewer and the `line` below it, if there is an earlier photograph. */
export function earlierOf({ eye }) {
  const { earlier: chosen, look } = state.work;
  const own = state.data.earlier.filter((each) => each.eye === eye);
  const item = own.find((each) => each.id === chosen.get(eye)) ?? own[0];
  if (!item) return {};
  const compare = () => toggleLook("compare");
  const picture = look.compare
    ? stage(item, { remark: `Earlier: ${day(item)}` })
    : html`<button class="inset" aria-label="Earlier photograph" onClick=${compare}>
        <img alt="" src=${pictureAddress(item, { small: true })} />${item.date}
      </button>`;
  function onChange({ target }) {
    chosen.set(eye, own[target.selectedIndex].id);
    update();
  }
  const days = options({ ...own.map(day) }, String(own.indexOf(item)));
  const { review } = item;
  const line = html`
    <p class="line earlier">
      ${
        own.length > 1
          ? html`<select aria-label="Earlier visit" onChange=${onChange}>${days}</select>`
          : html`<span class="who">${day(item)}</span>`
      }
      ${review ? [badge(outcomeOf(review)), reviewWords(review)] : "No review to show"}
      ${review?.note && html`<q>${review.note}</q>`}
      <button class="plain figures" data-key="p" aria-pressed=${look.compare} onClick=${compare}>
        Compare${key("P")}
      </button>
    </p>
  `;
  return { picture, line };
}
