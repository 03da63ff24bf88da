// Under a photograph: the model's answer, and the form in which the grader gives their own.

import { edit, formOf } from "./drafts.js";
import { html, key, options } from "./html.js";
import { confirm, retake, save } from "./reviewing.js";
import { state } from "./state.js";
import {
  AWAITS,
  REFERRALS,
  badge,
  capital,
  joined,
  moment,
  outcomeOf,
  percent,
  reviewWords,
} from "./words.js";

const RISKS = [
  "No hard exudates",
  "Hard exudates, but none within a disc's diameter of the fovea",
  "Hard exudates within a disc's diameter of the fovea. This refers.",
];
const READERS = ["First", "Second", "Third"];

function modelLine({ answer, reason, quality, model, awaits }) {
  const figures = joined([
    answer?.signs.oedema != null && `Oedema ${answer.signs.oedema}`,
    answer?.p_refer != null && `Referable ${percent(answer.p_refer)}`,
    quality === null ? "Quality not checked" : `Quality ${percent(quality)}`,
  ]);
  const grade = answer && answer.label !== null && state.scale.name(answer.label);
  return html`
    <p class="line">
      <span class="who" title=${model}>${answer?.others.length ? "Models" : "Model"}</span>
      ${badge(answer ? outcomeOf(answer) : (awaits ?? "blinded"))}
      ${
        answer
          ? html`<strong>${grade || capital(reason ?? "")}</strong>`
          : html`<span>Withheld until you have graded</span>`
      }
      <span class="quiet figures">${figures}</span>
    </p>
    ${grade && reason && html`<p class="why">${capital(reason)}</p>`}
  `;
}

/** A grade says nothing of oedema or another model's finding, so these stand unless unticked. */
function otherReferral(item, { keep }) {
  if (!item.answer?.other_referral) return null;
  const onChange = () => edit(item, { keep: !keep });
  return html`
    <p class="line other">
      <span class="who">Also</span>
      <strong>${capital(item.answer.other_referral)}</strong>
      <label class="check figures">
        <input type="checkbox" checked=${keep} onChange=${onChange} />Keep this referral
      </label>
    </p>
  `;
}

const reviewLines = ({ readings }) =>
  readings.map(
    (review, place) => html`
      <p class="line reviewed">
        <span class="who">${readings.length > 1 ? READERS[place] : "Grader"}</span>
        ${badge(outcomeOf(review))}<strong>${reviewWords(review)}</strong>
        ${review.note && html`<q>${review.note}</q>`}
        <span class="quiet figures">${review.grader}, ${moment(review.at)}</span>
      </p>
    `,
  );

/** With findings, none is an answer too, but Enter alone must not give it by accident. */
function choices(item, form) {
  const { scale } = state;
  const chosen = form.label === null ? [] : scale.keysIn(form.label);
  function pick(picked) {
    const isOn = (each) => (each === picked ? !chosen.includes(each) : chosen.includes(each));
    const keys = picked === "none" ? ["none"] : scale.choices.map((each) => each.key);
    const label = scale.findings ? keys.filter(isOn).join(";") || null : picked;
    edit(item, { label, action: label === null ? null : "override" });
  }
  function choice({ key: label, short, meaning }, digit) {
    const chance = item.answer?.probabilities[label];
    return html`
      <label class="choice" title=${meaning}>
        <input
          type=${scale.findings ? "checkbox" : "radio"}
          name="label"
          value=${label}
          checked=${chosen.includes(label)}
          data-key=${digit < 10 ? digit : null}
          onChange=${() => pick(label)}
        />
        <span class="name">${digit < 10 && html`<kbd>${digit}</kbd>`}${short}</span>
        ${
          chance != null &&
          html`<span class="chance"><meter value=${chance} aria-hidden="true" />${percent(chance)}</span>`
        }
      </label>
    `;
  }
  return html`
    <div class="choices" role="group" aria-label="Your grade">
      ${scale.findings && choice({ key: "none", short: "No finding" }, 0)}
      ${scale.choices.map((each, place) => choice(each, scale.numbered ? place : place + 1))}
    </div>
  `;
}

function oedema(item, form) {
  const set = (risk) => () => edit(item, { oedema: risk });
  const following = form.oedema === 2 ? null : (form.oedema ?? -1) + 1;
  const button = (meaning, risk) => html`
    <button
      type="button"
      title=${meaning}
      aria-pressed=${form.oedema === risk}
      onClick=${set(form.oedema === risk ? null : risk)}
    >
      ${risk}
    </button>
  `;
  return html`
    <div class="oedema" role="group" aria-label="Risk of oedema">
      <span data-key="o" onClick=${set(following)}>Oedema</span>${RISKS.map(button)}
    </div>
  `;
}

/** Whether what the form shows is on record. */
function standing(item) {
  const { drafts, saving } = state.work;
  if (drafts.has(item.id)) return html`<strong class="standing unsaved">Not saved</strong>`;
  let words = item.review ? (AWAITS[item.awaits] ?? "Saved") : "Not yet reviewed";
  if (saving.has(item.id)) words = "Saving…";
  return html`<span class="standing quiet">${words}</span>`;
}

export function verdictForm(item) {
  const form = formOf(item);
  const isChosen = state.work.drafts.has(item.id) && form.action !== null;
  const set = (name) => (event) => edit(item, { [name]: event.target.value });
  function onSubmit(event) {
    event.preventDefault();
    save(item);
  }
  return html`
    <form class="verdict" autocomplete="off" onSubmit=${onSubmit}>
      ${modelLine(item)} ${otherReferral(item, form)} ${reviewLines(item)} ${choices(item, form)}
      <div class="actions">
        ${oedema(item, form)}
        <select aria-label="Referral" onChange=${set("refer")}>${options(REFERRALS, form.refer)}</select>
        <input
          aria-label="Note"
          placeholder="Note"
          maxlength="2000"
          value=${form.note}
          data-key="t"
          onInput=${set("note")}
        />
      </div>
      <div class="actions">
        ${
          item.answer &&
          html`<button
          type="button"
          class=${item.review || isChosen ? "" : "primary"}
          data-key="c"
          onClick=${() => confirm(item)}
        >
          Confirm${key("C")}
        </button>`
        }
        <button class=${isChosen ? "primary" : ""} disabled=${!form.action}>
          Save grade${key("↵")}
        </button>
        <button type="button" data-key="r" onClick=${() => retake(item)}>Retake${key("R")}</button>
        ${standing(item)}
      </div>
    </form>
  `;
}
