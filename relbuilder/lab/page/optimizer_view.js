// The optimizer's steps, one at a time, and a switch for each rule.

import { byId, element } from "./elements.js";
import { choice } from "./keyboard.js";
import { state, writeLink } from "./link.js";
import { treeCanvas } from "./tree.js";

const drawBefore = treeCanvas(byId("before"), "Before");
const drawAfter = treeCanvas(byId("after"), "After");
const showChosen = choice(byId("steps"), "option", (option) => goTo(option.dataset.step));
let steps = [];
let rules = [];

function goTo(number) {
  state.step = Math.max(1, Math.min(number, steps.length));
  writeLink();
  showChosen((option) => option.dataset.step == state.step)?.scrollIntoView({ block: "nearest" });
  const step = steps[state.step - 1];
  explain(step);
  drawBefore(step.before);
  drawAfter(step.after);
  showPosition(state.step);
}

function explain({ title, law, formula }) {
  const symbols = element("code", { class: "quiet" }, formula);
  byId("law").replaceChildren(element("h2", {}, title, " ", symbols), element("p", {}, law));
}

function showPosition(number) {
  byId("position").textContent = `${number} of ${steps.length}`;
  byId("previous").ariaDisabled = number <= 1;
  byId("next").ariaDisabled = number >= steps.length;
}

function option({ title }, index) {
  const ordinal = element("span", { class: "ordinal" }, `${index + 1}`);
  return element("div", { role: "option", "data-step": index + 1 }, ordinal, title);
}

function showRules() {
  const focused = byId("rules").querySelector(":focus")?.value;
  const switches = rules.map(({ rule, title, law }) => {
    const box = element("input", { type: "checkbox", value: rule });
    box.checked = !state.without.includes(rule);
    return element("label", { title: law }, box, title);
  });
  byId("rules").replaceChildren(...switches);
  byId("rules-title").hidden = !rules.length;
  [...byId("rules").querySelectorAll("input")].find((box) => box.value === focused)?.focus();
}

export function optimizerView(refresh) {
  byId("previous").onclick = () => steps.length && goTo(state.step - 1);
  byId("next").onclick = () => steps.length && goTo(state.step + 1);
  byId("rules").onchange = () => {
    state.without = [...byId("rules").querySelectorAll("input:not(:checked)")].map((x) => x.value);
    refresh();
  };

  function show(answer) {
    ({ steps, rules } = answer);
    byId("steps").replaceChildren(...steps.map(option));
    byId("steps-title").textContent = answer.left_out
      ? `Steps (${answer.left_out} left out)`
      : "Steps";
    showRules();
    if (steps.length) return goTo(state.step);
    explain({ title: "No steps", law: "Run a query to see the optimizer rewrite it." });
    drawBefore(null);
    drawAfter(null);
    showPosition(0);
  }

  // The rules that are off stay listed, since one of them may be why there is no plan.
  const clear = () =>
    show({ steps: [], rules: rules.filter((x) => state.without.includes(x.rule)) });
  return { question: "optimizer", show, clear };
}
