// Joins the editor to the views: what runs when, and which answer is still wanted.

import { enlarge, startAppearance } from "./appearance.js";
import { editor } from "./editor.js";
import { announce, byId, copy } from "./elements.js";
import { exercisesView } from "./exercises_view.js";
import { choice } from "./keyboard.js";
import { readLink, state, writeLink } from "./link.js";
import { optimizerView } from "./optimizer_view.js";
import { planView } from "./plan_view.js";
import { showExamples, showSymbols, showTables } from "./references.js";
import { ask, errorText } from "./server.js";
import { translationsView } from "./translations_view.js";

const TYPING_PAUSE = 600;

startAppearance();
const setup = { tables: [], symbols: [], examples: [], exercises: [], ...(await ask("setup")) };

const givenTexts = [...setup.examples.map((x) => x.text), setup.tables[0]?.written.algebra ?? ""];

const views = {
  plan: planView,
  translations: translationsView(adopt),
  optimizer: optimizerView(run),
  exercises: exercisesView(setup.exercises, run),
};
const showView = choice(byId("tabs"), "tab", (tab) => open(tab.value));
const showLanguage = choice(byId("language"), "radio", (radio) => translate(radio.value));
const showDuplicates = choice(byId("duplicates"), "radio", (radio) => {
  setBags(radio.value === "bags");
  run();
});

let latestRun;
let pause;
/** The last translation, so that switching back gives the text as it was typed. */
let translated = {};

function setLanguage(language) {
  editor.language = language;
  showLanguage((radio) => radio.value === language);
  byId("duplicates").hidden = language !== "algebra";
}

function setBags(bags) {
  state.bags = bags;
  showDuplicates((radio) => radio.value === (bags ? "bags" : "sets"));
}

/** Puts a translation in the editor. Written algebra assumes sets, and says so if it needs bags. */
function adopt(text, language, bags = language !== "algebra" && state.bags) {
  editor.replace(text);
  setLanguage(language);
  setBags(bags);
  open(state.view);
}

function setFreshness(text, isStale = false) {
  byId("freshness").textContent = text;
  byId("results").classList.toggle("stale", isStale);
}

function setBusy(view, isBusy) {
  byId(view).ariaBusy = isBusy;
  if (!isBusy && document.activeElement === byId("stop")) editor.focus();
  byId("stop").hidden = !isBusy;
}

/** Shows what the server made of `text`, unless the editor has moved on. */
function showReading(text, { language, error }) {
  if (text !== editor.text) return;
  if (language) setLanguage(language);
  editor.mark(error ?? null);
}

async function run() {
  clearTimeout(pause);
  writeLink();
  const { text, bags, without, exercise, view: name } = state;
  const [view, thisRun] = [views[name], (latestRun = Symbol())];
  const isEmpty = !text.trim();
  setBusy(name, true);
  setFreshness("Running…");
  const answer = isEmpty ? {} : await ask(view.question, { text, bags, without, exercise });
  if (thisRun !== latestRun) return;
  setBusy(name, false);
  showReading(text, answer);
  if (isEmpty || answer.error) view.clear();
  else view.show(answer, { text, exercise });
  if (text === editor.text) setFreshness("");
}

async function stop() {
  const thisRun = (latestRun = Symbol());
  await ask("stop");
  if (thisRun !== latestRun) return;
  setBusy(state.view, false);
  views[state.view].clear();
  setFreshness("Stopped");
  announce("Stopped");
}

// Typing only looks for mistakes, so that a lecturer can ask for guesses before running a query.
async function check() {
  const { text, bags } = state;
  const runBefore = latestRun;
  writeLink();
  const answer = text.trim() ? await ask("check", { text, bags }) : {};
  if (runBefore === latestRun) showReading(text, answer);
}

function open(name) {
  state.view = Object.hasOwn(views, name) && !byId(`${name}-tab`).hidden ? name : "plan";
  showView((tab) => tab.value === state.view);
  for (const view in views) byId(view).hidden = view !== state.view;
  if (state.view !== "exercises") return run();
  // An answer is graded only when that is asked for, and an example is no answer.
  if (givenTexts.includes(state.text)) editor.load(views.exercises.savedText());
  latestRun = Symbol();
  setBusy(state.view, false);
  views.exercises.clear();
  setFreshness("");
  check();
}

async function translate(language) {
  const { text, bags } = state;
  if (language === editor.language) return;
  if (!text.trim()) return setLanguage(language);
  const isWayBack = translated.to === text && translated.language === language;
  const answer = isWayBack ? translated : await ask(language, { text, bags });
  if (text !== editor.text) return;
  if (answer.error) return editor.mark(answer.error);
  const [focused, from] = [document.activeElement, editor.language];
  adopt(answer.text, language, answer.bags);
  translated = { text, bags, language: from, to: editor.text };
  focused.focus();
  announce(`Translated to ${language === "sql" ? "SQL" : language}`);
}

function restore() {
  readLink();
  const { view, text } = state;
  // Until the view opens, the text is no answer to an exercise.
  state.view = null;
  editor.load(text ?? givenTexts[0]);
  setBags(state.bags);
  open(view);
}

editor.onEdit(() => {
  state.text = editor.text;
  setFreshness(state.view === "exercises" ? "" : "Edited, and not yet run", true);
  clearTimeout(pause);
  pause = setTimeout(check, TYPING_PAUSE);
});

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  else if (event.key === "F8") editor.selectFault();
  else if (event.key === "Escape") editor.focus();
  else return;
  event.preventDefault();
});

byId("run").onclick = run;
byId("stop").onclick = stop;
byId("copy-link").onclick = () => copy(writeLink(), "Link");
byId("open-help").onclick = () => byId("help").showModal();
byId("enlarge").onclick = () => enlarge(byId("enlarge").ariaPressed !== "true");
byId("skip").onclick = (event) => {
  event.preventDefault();
  editor.focus();
};
addEventListener("hashchange", restore);

showTables(setup.tables);
showSymbols(setup.symbols);
showExamples(setup.examples, (text) => {
  editor.replace(text);
  Object.assign(state, { step: 1, without: [] });
  open(state.view === "exercises" ? "plan" : state.view);
});
setLanguage("algebra");
restore();
if (setup.error) announce(errorText(setup.error));
