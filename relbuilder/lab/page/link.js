// What the page shows lives after the # of its address, so that the address restores it.

/** `without` has the rules that are off. `step` counts from 1, and `exercise` is an id. */
export const state = {};

export function readLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  Object.assign(state, {
    text: link.get("q"),
    bags: link.has("bags"),
    view: link.get("view") ?? "plan",
    without: link.getAll("without"),
    step: Number.parseInt(link.get("step")) || 1,
    exercise: link.get("exercise") ?? "",
  });
}

export function writeLink() {
  const link = new URLSearchParams({ q: state.text });
  if (state.bags) link.set("bags", "1");
  if (state.view !== "plan") link.set("view", state.view);
  for (const rule of state.without) link.append("without", rule);
  if (state.view === "optimizer") link.set("step", state.step);
  if (state.view === "exercises") link.set("exercise", state.exercise);
  history.replaceState(null, "", `#${link}`);
  return location.href;
}
