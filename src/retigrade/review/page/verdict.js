// Under a photograph: the model's answer, and the form in which the grader gives their own.

import { h, key, select } from "./dom.js";
import { badge, capital, moment, outcomeOf, percent } from "./words.js";

const REFERRALS = { "": "Refer by grade", routine: "Refer anyway", urgent: "Refer urgently" };

export function reviewWords(review, scale) {
  const action = { confirm: "Confirmed", override: review.blinded ? "Graded blind" : "Graded" };
  const label = review.label === null ? "not gradable" : scale.name(review.label);
  return review.action === "retake" ? "Could not grade" : `${action[review.action]}: ${label}`;
}

function modelLine({ answer, reason, quality, model }, scale) {
  const figures = [
    answer?.p_refer != null && `Referable ${percent(answer.p_refer)}`,
    quality === null ? "Quality not checked" : `Quality ${percent(quality)}`,
  ];
  const said = !answer
    ? [badge("blinded"), h("span", {}, "Withheld until you have graded")]
    : [
        badge(outcomeOf(answer)),
        h("strong", {}, answer.label === null ? capital(reason ?? "") : scale.name(answer.label)),
      ];
  return h(
    "p",
    { class: "line" },
    h("span", { class: "who", title: model }, answer?.others.length ? "Models" : "Model"),
    said,
    h("span", { class: "quiet figures" }, figures.filter(Boolean).join(" · ")),
  );
}

/** A grade is on the first model's scale, so another's referral stands unless it is unticked. */
function otherReferral({ answer, review }) {
  if (!answer?.other_referral) return null;
  const box = h("input", { type: "checkbox", name: "stands", checked: !review?.overrule });
  return h(
    "p",
    { class: "line other" },
    h("span", { class: "who" }, "Also"),
    h("strong", {}, capital(answer.other_referral)),
    h("label", { class: "check figures" }, box, "Keep this referral"),
  );
}

function reviewLine({ review }, scale) {
  const who = h("span", { class: "who" }, "Grader");
  if (!review) return h("p", { class: "line quiet" }, who, "Not yet reviewed");
  return h(
    "p",
    { class: "line reviewed" },
    who,
    badge(outcomeOf(review)),
    h("strong", {}, reviewWords(review, scale)),
    h("span", { class: "quiet figures" }, `${review.grader}, ${moment(review.at)}`),
  );
}

function choice(item, scale, { key: label, short, meaning }, place) {
  const digit = scale.numbered ? place : place + 1;
  const chance = item.answer?.probabilities[label];
  return h(
    "label",
    { class: "choice", title: meaning },
    h("input", {
      type: scale.findings ? "checkbox" : "radio",
      name: "label",
      value: label,
      checked: item.review?.label != null && scale.keysIn(item.review.label).includes(label),
      "data-key": digit < 10 && digit,
    }),
    h("span", { class: "name" }, digit < 10 && h("kbd", {}, digit), short),
    chance != null &&
      h(
        "span",
        { class: "chance" },
        h("meter", { value: chance, "aria-hidden": true }),
        percent(chance),
      ),
  );
}

/** `save` takes the verdict as the server does. */
export function verdictForm(item, scale, save) {
  function send(action) {
    const values = new FormData(form);
    const label = values.getAll("label").join(";") || "none";
    const [refer, note] = [values.get("refer") || null, values.get("note")];
    const overrule = Boolean(item.answer?.other_referral) && !values.has("stands");
    save({ action, label: action === "override" ? label : null, refer, note, overrule });
  }
  // With findings, none ticked is an answer too, but Enter alone must not give it by accident.
  const none =
    scale.findings &&
    h(
      "label",
      { class: "choice" },
      h("input", {
        type: "checkbox",
        name: "none",
        "data-key": 0,
        checked: item.review?.label === "none",
      }),
      h("span", { class: "name" }, h("kbd", {}, 0), "No finding"),
    );
  function onchange({ target } = {}) {
    const boxes = [...form.querySelectorAll(".choice input")];
    if (target?.matches(".choice [type=checkbox]")) {
      for (const box of boxes) if (box.name !== target.name) box.checked = false;
    }
    submit.disabled = !boxes.some((box) => box.checked);
    if (!target?.closest(".choice")) return;
    form.querySelector(".primary")?.classList.remove("primary");
    submit.classList.toggle("primary", !submit.disabled);
  }
  const { review } = item;
  const submit = h("button", {}, "Save grade", key("↵"));
  const form = h(
    "form",
    {
      class: "verdict",
      autocomplete: "off",
      onchange,
      onsubmit(event) {
        event.preventDefault();
        send("override");
      },
    },
    modelLine(item, scale),
    otherReferral(item),
    reviewLine(item, scale),
    h(
      "div",
      { class: "choices", role: "group", "aria-label": "Your grade" },
      none,
      scale.choices.map((each, place) => choice(item, scale, each, place)),
    ),
    h(
      "div",
      { class: "actions" },
      item.answer &&
        h(
          "button",
          {
            type: "button",
            class: !review && "primary",
            "data-key": "c",
            onclick: () => send("confirm"),
          },
          "Confirm",
          key("C"),
        ),
      submit,
      h(
        "button",
        { type: "button", "data-key": "r", onclick: () => send("retake") },
        "Retake",
        key("R"),
      ),
      select({ name: "refer", "aria-label": "Referral" }, REFERRALS, review?.refer),
      h("input", {
        name: "note",
        "aria-label": "Note",
        placeholder: "Note",
        maxlength: 2000,
        value: review?.note,
        "data-key": "t",
      }),
    ),
  );
  onchange();
  return form;
}
