// The same query in every form.

import { byId, copy, element, remark } from "./elements.js";
import { highlighted } from "./highlighting.js";
import { errorText } from "./server.js";

function card({ title, language, text, error }, edit) {
  const action = (name, click) =>
    element("button", { class: "plain", "aria-label": `${name}: ${title}`, click }, name);
  const isQuery = ["sql", "algebra", "python"].includes(language);
  return element(
    "section",
    { "aria-label": title },
    element(
      "div",
      { class: "bar" },
      element("h2", {}, title),
      text && isQuery && action("Edit", () => edit(text, language)),
      text && action("Copy", () => copy(text, title)),
    ),
    error
      ? remark(errorText(error))
      : element("pre", { class: language, tabindex: 0 }, highlighted(text, language)),
  );
}

export const translationsView = (edit) => ({
  question: "translations",
  show: ({ forms }) => byId("translations").replaceChildren(...forms.map((x) => card(x, edit))),
  clear: () => byId("translations").replaceChildren(remark("Run a query to see it in every form.")),
});
