// Making parts of the page. A string always becomes a text node, so data is never markup.

export const byId = (id) => document.getElementById(id);

/** An element. An attribute whose value is a function, such as `click`, is a listener. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const remark = (text) => element("p", { class: "remark" }, text);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let fading;

/** Says something briefly, to the eye and to screen readers. */
export function announce(text) {
  byId("announcement").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => byId("announcement").replaceChildren(), 4000);
}

export function copy(text, what) {
  navigator.clipboard.writeText(text).then(
    () => announce(`${what} copied`),
    () => announce("The browser did not allow copying"),
  );
}
