// The query's text, in colour, with its error marked in place.

import { enlarge } from "./appearance.js";
import { byId, element } from "./elements.js";
import { highlighted } from "./highlighting.js";

const area = byId("query");
let language = "algebra";
let fault = null;

function paint() {
  // The space is where an error at the very end is marked, and gives a last empty line its height.
  const text = `${area.value} `;
  const [start, end] = fault ?? [text.length, text.length];
  byId("highlighted").replaceChildren(
    highlighted(text.slice(0, start), language),
    fault ? element("mark", {}, text.slice(start, end)) : "",
    highlighted(text.slice(end), language),
  );
}

/** The server counts characters, and JavaScript counts halves of some. */
const offset = (characters) => [...area.value].slice(0, characters).join("").length;

export const editor = {
  get text() {
    return area.value;
  },

  get language() {
    return language;
  },

  set language(name) {
    language = name;
    paint();
  },

  onEdit(listener) {
    area.addEventListener("input", () => {
      fault = null;
      paint();
      listener();
    });
  },

  focus() {
    enlarge(false);
    area.focus();
  },

  /** Shows another text, and leaves the focus where it is. */
  load(text) {
    area.value = text;
    area.dispatchEvent(new Event("input"));
  },

  /** Types at the cursor. Only `execCommand` does so in a way that Ctrl-Z can undo. */
  insert(text) {
    editor.focus();
    document.execCommand("insertText", false, text);
  },

  /** Types a name or a symbol, apart from any word before it. */
  insertWord(word) {
    const before = area.value[area.selectionStart - 1] ?? " ";
    editor.insert(/[\s(.]/.test(before) ? word : ` ${word}`);
  },

  replace(text) {
    editor.focus();
    area.select();
    editor.insert(text);
  },

  /** Shows an error, or with null that there is none. */
  mark(error) {
    const place = error?.place;
    fault = place
      ? [offset(place.start), Math.max(offset(place.end), offset(place.start) + 1)]
      : null;
    area.ariaInvalid = Boolean(error);
    paint();
    const where = place && `Line ${place.line}, column ${place.column}`;
    const parts = error && [
      where && element("button", { click: editor.selectFault, "aria-keyshortcuts": "F8" }, where),
      element("strong", {}, error.message),
      error.hint && ` — ${error.hint}`,
    ];
    byId("problem").replaceChildren(...(parts ?? []).filter(Boolean));
  },

  selectFault() {
    editor.focus();
    if (fault) area.setSelectionRange(...fault);
  },
};
