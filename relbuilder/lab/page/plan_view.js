// The plan as a tree, and the rows of the operator that is chosen in it.

import { byId, element, remark } from "./elements.js";
import { choice } from "./keyboard.js";
import { rowCount, rowsTable } from "./rows.js";
import { treeCanvas } from "./tree.js";

const draw = treeCanvas(byId("plan-tree"), "Plan");
const showChosen = choice(byId("plan-tree"), "treeitem", choose);
let operators = [];

function choose(node) {
  showChosen((item) => item === node);
  const { label, rows, note } = operators[node.dataset.node];
  const name = node.dataset.level === "0" ? "Result" : element("code", { title: label }, label);
  const count = element("span", { class: "quiet" }, rows && rowCount(rows));
  byId("rows-title").replaceChildren(name, " ", count);
  byId("rows").replaceChildren(
    note && remark(note),
    rows ? rowsTable(rows, `Rows of ${label}`) : "",
  );
}

export const planView = {
  question: "plan",

  show(answer) {
    operators = answer.operators;
    const svg = draw(answer.picture);
    svg.role = "tree";
    svg.ariaLabel = "Plan";
    const nodes = svg.querySelectorAll("[data-node]");
    for (const node of nodes) {
      const { label, rows } = operators[node.dataset.node];
      node.role = "treeitem";
      node.ariaLevel = Number(node.dataset.level) + 1;
      node.ariaLabel = rows ? `${label}, ${rowCount(rows)}` : label;
    }
    choose(nodes[0]);
  },

  clear() {
    draw(null);
    byId("rows-title").replaceChildren("Result");
    byId("rows").replaceChildren(remark("Run a query, then choose any operator to see its rows."));
  },
};
