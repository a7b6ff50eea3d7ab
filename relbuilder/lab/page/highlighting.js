// Colours for query text. The server reads the query; this only guesses at its words.

import { element } from "./elements.js";

const words = (list) => String.raw`\b(?:${list.trim().split(/\s+/).join("|")})\b`;

const SHARED_WORDS = `and or not in is null true false like ilike between case when then else end
  as asc desc join left right full inner outer cross natural semi anti union intersect except all
  distinct date cast over`;
const SQL_WORDS = `select from where group by having order limit offset fetch first next rows only
  on using with recursive values exists any some partition filter nulls last lateral qualify`;
const ALGEBRA_WORDS = "sigma pi rho gamma tau delta xor use bags sets";

const COMMON = {
  string: "'[^']*'?",
  name: '"[^"]*"',
  number: String.raw`\b\d+(?:\.\d+)?\b`,
  function: String.raw`\b[a-z_]\w*(?=\()`,
};
const COMMENT = String.raw`--.*|/\*[^]*?(?:\*/|$)`;

const GRAMMARS = {
  sql: { comment: COMMENT, keyword: words(`${SHARED_WORDS} ${SQL_WORDS}`), ...COMMON },
  algebra: {
    comment: `${COMMENT}|//.*`,
    symbol: String.raw`[σπργτδ¬×÷←→∀-⋿▷⟕-⟗⨀-⫿]|->|<-|\\[a-z]+`,
    keyword: words(`${SHARED_WORDS} ${ALGEBRA_WORDS}`),
    ...COMMON,
  },
  python: { comment: "#.*", ...COMMON, string: String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'` },
  code: { comment: "#.*|--.*", ...COMMON },
  latex: { keyword: String.raw`\\[a-z]+`, comment: "[{}]", number: COMMON.number },
  plan: { keyword: String.raw`(?:^|\n) *\w+`, ...COMMON, number: String.raw`\$?\b\d+\b` },
};

/** The text as strings and coloured spans. */
export function highlighted(text, language) {
  const kinds = Object.entries(GRAMMARS[language]);
  const pattern = new RegExp(kinds.map(([kind, is]) => `(?<${kind}>${is})`).join("|"), "gi");
  const parts = new DocumentFragment();
  let done = 0;
  for (const { 0: token, index, groups } of text.matchAll(pattern)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.append(text.slice(done, index), element("span", { class: `token-${kind}` }, token));
    done = index + token.length;
  }
  parts.append(text.slice(done));
  return parts;
}
