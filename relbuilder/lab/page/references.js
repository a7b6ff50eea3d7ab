// What there is to write with: the tables, the symbols and the examples.

import { editor } from "./editor.js";
import { byId, element, remark } from "./elements.js";
import { highlighted } from "./highlighting.js";
import { arrowKeys, makeTabStop } from "./keyboard.js";
import { rowsTable } from "./rows.js";
import { ask, errorText } from "./server.js";

function fillToolbar(toolbar, parts) {
  toolbar.replaceChildren(...parts);
  const buttons = toolbar.querySelectorAll("button");
  makeTabStop(buttons, buttons[0]);
  arrowKeys(toolbar, "button");
}

const insertName = (written) => editor.insertWord(written[editor.language] ?? written.sql);

async function preview({ name, written }) {
  const place = element("div", {}, remark("Reading…"));
  byId("preview-title").textContent = name;
  byId("preview-rows").replaceChildren(place);
  byId("preview").showModal();
  const { rows, error } = await ask("rows", { text: `SELECT * FROM ${written.sql}` });
  place.replaceChildren(error ? remark(errorText(error)) : rowsTable(rows, `Rows of ${name}`));
}

function columnButton({ name, written, type, is_key }) {
  const attributes = {
    class: is_key ? "column key" : "column",
    title: `${type}${is_key ? ", part of the key" : ""}`,
    click: () => insertName(written),
  };
  const shortType = element("small", {}, type.replace(/\(.*| NOT NULL/g, "").toLowerCase());
  return element("button", attributes, element("code", {}, name), " ", shortType);
}

function tableEntry(table) {
  const { name, written, columns, error } = table;
  const show = { class: "show", "aria-label": `Show rows of ${name}`, click: () => preview(table) };
  return element(
    "div",
    { class: "table", role: "group", "aria-label": name },
    element(
      "div",
      { class: "heading" },
      element("button", { class: "name", click: () => insertName(written) }, name),
      element("button", show, "rows"),
    ),
    error ? element("p", { class: "quiet" }, errorText(error)) : columns.map(columnButton),
  );
}

export function showTables(tables) {
  fillToolbar(byId("schema"), tables.map(tableEntry));
}

export function showSymbols(symbols) {
  const button = ({ symbol, meaning, word }) => {
    const click = () => editor.insertWord(`${symbol} `);
    const title = `${meaning} (or type ${word})`;
    return element("button", { "aria-label": meaning, title, click }, symbol);
  };
  fillToolbar(byId("palette"), symbols.map(button));
  const row = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, cell)),
    );
  const code = (text) => element("code", {}, highlighted(text, "algebra"));
  byId("notation").append(
    row("th", ["Symbol", "Word", "Meaning", "Use"]),
    ...symbols.map((x) => row("td", [code(x.symbol), code(x.word), x.meaning, code(x.template)])),
  );
}

export function showExamples(examples, onChoose) {
  const button = ({ title, text, language }) => {
    const click = () => {
      byId("examples").close();
      onChoose(text);
    };
    return element("button", { click }, title, element("pre", {}, highlighted(text, language)));
  };
  byId("example-list").append(...examples.map(button));
  byId("open-examples").hidden = !examples.length;
  byId("open-examples").onclick = () => byId("examples").showModal();
}
