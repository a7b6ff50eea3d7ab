// The exercises, and the verdict on an answer. The browser remembers answers and progress.

import { editor } from "./editor.js";
import { byId, copy, element, remark } from "./elements.js";
import { choice } from "./keyboard.js";
import { state, writeLink } from "./link.js";
import { rowsTable } from "./rows.js";
import { errorText } from "./server.js";

const LANGUAGES = { sql: "SQL", algebra: "algebra", python: "builder code" };

// By its question, so that work on one sheet is not taken for work on another.
const key = ({ title, question }) => `answer to ${title}: ${question}`;
const workOn = (exercise) => JSON.parse(localStorage.getItem(key(exercise))) ?? {};

function remember(exercise, changes) {
  localStorage.setItem(key(exercise), JSON.stringify({ ...workOn(exercise), ...changes }));
}

/** Of Markdown, only code is set apart. The rest reads well enough as it is typed. */
const prose = (text) =>
  text.split(/`+/).map((part, i) => (i % 2 ? element("code", {}, part.trim()) : part));

function questionParts({ id, title, question, hint }) {
  return [
    element("h2", {}, `Exercise ${id}${title && ` · ${title}`}`),
    element("p", {}, prose(question)),
    hint && element("details", {}, element("summary", {}, "Hint"), prose(hint)),
  ];
}

function instructions({ language, bags }) {
  const text = `Write your answer in the editor, in ${LANGUAGES[language] ?? "algebra or SQL"}.`;
  const duplicates = language === "sql" ? "" : ` Algebra is graded as ${bags ? "bags" : "sets"}.`;
  return element("p", { class: "quiet" }, text + duplicates);
}

function exhibit(title, { rows, error }, kind) {
  const body = error ? remark(errorText(error)) : rowsTable(rows, title);
  return element("section", { class: kind }, element("h3", {}, title), body);
}

function verdictParts({ verdict, message, tables, given, expected, inserts }) {
  const outcome = element(
    "p",
    { class: verdict === "right" ? "outcome right" : "outcome" },
    element("strong", {}, verdict === "right" ? "Right." : "Not yet."),
    ` ${message[0].toUpperCase()}${message.slice(1)}.`,
  );
  if (!tables) return [outcome];
  const database = tables.map((table) => exhibit(table.title, table));
  const results = [
    exhibit("Your answer gives", given, "given"),
    exhibit("It should give", expected, "expected"),
  ];
  const click = () => copy(inserts, "INSERT statements");
  return [
    outcome,
    element("div", { class: "exhibits" }, database),
    element("div", { class: "exhibits results" }, results),
    inserts && element("button", { click }, "Copy this database as SQL"),
  ];
}

function option({ id, title }) {
  const tick = element("span", { class: "solved", role: "img", "aria-label": "solved" }, "✓");
  const ordinal = element("span", { class: "ordinal" }, id);
  return element("div", { role: "option", "data-id": id }, ordinal, title, tick);
}

export function exercisesView(exercises, run) {
  const current = () => exercises.find(({ id }) => id === state.exercise) ?? exercises[0];
  const savedText = () => workOn(current()).text ?? "";
  const options = exercises.map(option);
  byId("sheet").append(...options);
  byId("exercises-tab").hidden = !exercises.length;
  byId("check").onclick = run;

  const showChosen = choice(byId("sheet"), "option", ({ dataset }) => {
    if (dataset.id === state.exercise) return;
    state.exercise = dataset.id;
    editor.load(savedText());
    clear();
  });
  editor.onEdit(() => {
    if (state.view !== "exercises") return;
    remember(current(), { text: editor.text });
    byId("verdict").classList.add("outdated");
  });

  function showProgress() {
    const solved = exercises.map((exercise) => Boolean(workOn(exercise).isSolved));
    options.forEach((option, i) => (option.lastChild.hidden = !solved[i]));
    byId("progress").textContent = `${solved.filter(Boolean).length} of ${solved.length} solved`;
  }

  function showVerdict(parts) {
    byId("verdict").replaceChildren(...parts);
    byId("verdict").classList.remove("outdated");
    showProgress();
  }

  function clear() {
    state.exercise = current().id;
    writeLink();
    showChosen(({ dataset }) => dataset.id === state.exercise);
    byId("question").replaceChildren(...questionParts(current()));
    showVerdict([instructions(current())]);
  }

  function show(grade, asked) {
    if (asked.exercise !== state.exercise) return;
    remember(current(), {
      text: editor.text,
      ...(grade.verdict === "right" && { isSolved: true }),
    });
    showVerdict(verdictParts(grade));
  }

  return { question: "grade", show, clear, savedText };
}
