// A group of controls is one stop for Tab, and the arrow keys move within it.

const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function makeTabStop(items, chosen) {
  for (const item of items) item.tabIndex = item === chosen ? 0 : -1;
}

/** Lets the arrow keys, Home and End move the focus among the items, which may change later. */
export function arrowKeys(group, selector, onMove = () => {}) {
  group.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const items = [...group.querySelectorAll(selector)];
    const from = items.indexOf(event.target);
    const to = { Home: 0, End: -1 }[event.key] ?? from + MOVES[event.key];
    if (from < 0 || Number.isNaN(to)) return;
    event.preventDefault();
    const item = items.at(to % items.length);
    makeTabStop(items, item);
    item.focus();
    onMove(item);
  });
}

/** A group in which one item is chosen, by click or arrow. Gives a function to show which is. */
export function choice(group, role, onChoose) {
  const selector = `[role=${role}]`;
  const state = role === "radio" ? "aria-checked" : "aria-selected";
  arrowKeys(group, selector, onChoose);
  group.addEventListener("click", (event) => {
    const item = event.target.closest(selector);
    if (item) onChoose(item);
  });
  return (isChosen) => {
    const items = [...group.querySelectorAll(selector)];
    const chosen = items.find(isChosen);
    for (const item of items) item.setAttribute(state, item === chosen);
    makeTabStop(items, chosen ?? items[0]);
    return chosen;
  };
}
