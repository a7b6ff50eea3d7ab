"""The symbols of the notation, and every way to spell them."""

from __future__ import annotations

import re
from typing import NamedTuple


class Symbol(NamedTuple):
    """An entry of a palette. `template` shows it in use, with names for the parts to fill in."""

    symbol: str
    word: str
    meaning: str
    template: str


PREFIX = (
    Symbol("σ", "sigma", "select rows", "σ condition (R)"),
    Symbol("π", "pi", "project columns", "π a, b (R)"),
    Symbol("ρ", "rho", "rename", "ρ new ← old (R)"),
    Symbol("γ", "gamma", "group and aggregate", "γ a; count(*) → n (R)"),
    Symbol("τ", "tau", "sort", "τ a desc (R)"),
    Symbol("δ", "delta", "remove duplicates", "δ (R)"),
)
INFIX = (
    Symbol("⋈", "join", "natural join, or theta join", "R ⋈ condition S"),
    Symbol("⟕", "left join", "left outer join", "R ⟕ condition S"),
    Symbol("⟖", "right join", "right outer join", "R ⟖ condition S"),
    Symbol("⟗", "full join", "full outer join", "R ⟗ condition S"),
    Symbol("⋉", "left semi join", "left semi join", "R ⋉ S"),
    Symbol("⋊", "right semi join", "right semi join", "R ⋊ S"),
    Symbol("▷", "anti join", "anti join", "R ▷ S"),
    Symbol("×", "cross join", "product", "R × S"),
    Symbol("÷", "/", "division", "R ÷ S"),
    Symbol("∪", "union", "union", "R ∪ S"),
    Symbol("∩", "intersect", "intersection", "R ∩ S"),
    Symbol("−", "except", "difference", "R − S"),
)
SCALAR = (
    Symbol("∧", "and", "and", "p ∧ q"),
    Symbol("∨", "or", "or", "p ∨ q"),
    Symbol("¬", "!", "not", "¬(p)"),
    Symbol("≠", "!=", "not equal", "a ≠ b"),
    Symbol("≤", "<=", "at most", "a ≤ b"),
    Symbol("≥", ">=", "at least", "a ≥ b"),
    Symbol("→", "->", "name a column", "a * 2 → b"),
    Symbol("←", "<-", "name a column, name first", "b ← a * 2"),
)
SYMBOLS = PREFIX + INFIX + SCALAR
WORDS = {each.symbol: each.word for each in SYMBOLS} | {"μ": "recursive"}

#: Look-alikes and ASCII forms. The bold and italic letters of slides are folded by Unicode's NFKC.
SIGNS = {
    spelling: symbol
    for symbol, spellings in {
        "σ": "ϭ",
        "π": "Π ∏ ℼ п",
        "ρ": "ϱ ⍴",
        "γ": "Γ ɣ ℽ 𝒢 ℑ",
        "τ": "",
        "δ": "∂ ẟ",
        "μ": "µ",
        "⋈": "⨝ ⧓ ⧑ ▷◁ ⊳⊲ ⊲⊳ ᐅᐊ |><| |x| |X| |×|",
        "⟕": "⊐⋈ =⋈ ⧔",
        "⟖": "⋈⊏ ⋈= ⧕",
        "⟗": "⊐⋈⊏ =⋈=",
        "⋉": "",
        "⋊": "",
        "▷": "⊳ ▹ ▻ ⋪ ▶ ►",
        "×": "⨯ ✕ ✖ ╳ ⨉ 🞩",
        "÷": "∕ ➗",
        "∪": "⋃ ⊎",
        "∩": "⋂",
        "-": "− – — ‐ ‑ ‒ －",
        "\\": "∖ ⧵",
        "*": "∗ · ⋅",
        "∧": "⋀ ˄ ^ &&",
        "∨": "⋁ ˅",
        "⊕": "⊻",
        "¬": "! ￢",
        "≠": "!= <> ≠",
        "≤": "<= ⩽ ≦",
        "≥": ">= ⩾ ≧",
        "→": "-> ⟶ ➔ ➝ 🡪 ↦",
        "←": "<- ⟵ 🡨",
        "=": "== ＝",
        ":=": "≔",
        "(": "（",
        ")": "）",
        ",": "，",
        ";": "； \u037e",
        "<": "＜",
        ">": "＞",
    }.items()
    for spelling in (symbol, *spellings.split())
}
# Text in the Symbol font is pasted as private characters: U+F000 and the font's own code.
_SYMBOL_FONT = "s σ p π P π Õ π r ρ g γ t τ d δ È ∪ Ç ∩ ´ × ¸ ÷ - - Ù ∧ Ú ∨ Ø ¬ ¹ ≠ £ ≤ ³ ≥ ® → ¬ ←"
SIGNS |= {chr(0xF000 + ord(code)): sign for code, sign in re.findall(r"(\S) (\S)", _SYMBOL_FONT)}

#: What words and phrases stand for, wherever the grammar has room for that.
PHRASES = {
    **{word: symbol for symbol, word in WORDS.items() if word[0].isalpha()},
    "natural join": "⋈",
    "inner join": "⋈",
    "left outer join": "⟕",
    "right outer join": "⟖",
    "full outer join": "⟗",
    "semi join": "⋉",
    "anti semi join": "▷",
    "minus": "−",
    "xor": "⊕",
    "rlike": "regexp",
}

RADB = ("select", "project", "rename", "aggr", "join", "cross", "union", "diff", "intersect")
#: radb's commands, and what to do here in their place.
RADB_COMMANDS = {
    "list": "the shell's !tables lists the tables",
    "help": "see the manual's page on relational algebra",
    "quit": "the shell's !quit ends it",
    "source": "give the file's text as the query",
    "clear": "a view lasts only as long as the text that defines it",
    "save": "a view lasts only as long as the text that defines it",
    "sqlexec": "run the SQL by itself",
}
