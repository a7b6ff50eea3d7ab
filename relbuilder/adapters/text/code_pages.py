"""Which Windows code page some bytes are in. Most bytes decode in each, but few make words."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable

_WESTERN = "cp1252"
#: For each code page, the letters that some language adds to A to Z.
_LATIN = {
    _WESTERN: (
        *("äöüßé", "àâæçéèêëîïôœùûüÿ", "áéíñóúüç", "áâãàçéêíóôõúü", "àèéìíòóùúçïü", "áéèëíïóöúü"),
        *("åäöéšžõü", "æøåéèüöä", "áðéíóúýþæö"),
    ),
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýžäĺľôŕ", "áéíóöőúüű", "ăâîşţ", "čćđšž", "äöüß"),
    "cp1254": ("âçğıİîöşûü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž", "äöõüšž"),
}
_OTHERS = {
    "cp1251": "(?=.*(?i:[аеёиоуыэюяіїєъ]))(?:[Ё-ЯЎҐ]*|[Ё-ЯЎҐ]?[а-џґ]+)|[А-Я]+",
    "cp1253": "[Ά-Ϋ]+|[Ά-Ϋ]?[ά-ία-ρσ-ώΐ]+ς?",
    "cp1255": "[א-יכלמנסעפצ-ת]+[ךםןףץ]?",
    "cp1256": "[ء-ْپچژکگ]+",
}
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
#: Signs that every code page has in the same place, and units, which are no words.
_SIGNS = re.compile("[\xa0€°§©®«»‘’‚“”„–—…•·±™]|^[¿¡]|[ªº´]|^(?:[£¥µ][a-zA-Z]*|[kcdm]?m[²³])$")
_MAX_WORDS = 2000


def choose(sample: bytes, error: Callable[[int, str, str], Exception]) -> str:
    """The code page in which most words are of some language. Windows-1252 wins a tie.

    >>> [choose("Łódź;Wrocław".encode("cp1250"), None), choose(b"K\\xf6ln", None)]
    ['cp1250', 'cp1252']
    """
    telling = (w for w in dict.fromkeys(_WORD.findall(sample)) if len(w) > 2 and not w.isascii())
    words = list(itertools.islice(telling, _MAX_WORDS))
    misfits = {page: _misfits(words, page) for page in (*_LATIN, *_OTHERS)}
    if not misfits["cp1254"]:
        # Turkish turns into good Icelandic, but real Icelandic has accents that Turkish lacks.
        turkish = [word for word in words if re.search(rb"[\xd0\xdd\xde\xf0\xfd\xfe]", word)]
        misfits[_WESTERN] = list(dict.fromkeys(misfits[_WESTERN] + turkish))
    fewest, western = min(map(len, misfits.values())), misfits[_WESTERN]
    best = [page for page in misfits if len(misfits[page]) == fewest]
    is_convincing = 10 * fewest <= len(words)
    # Chinese, Japanese and Korean fit none of these, and give long runs of odd characters.
    runs = sum(bool(re.search(rb"[\x80-\xff]{3}|[\x81-\x9f].[\x81-\x9f]", w)) for w in western)
    if (_WESTERN in best or not is_convincing) and 3 * runs <= len(words):
        return _WESTERN
    readings = {tuple(word.decode(page, "replace") for word in words) for page in best}
    # One word is too little evidence: it may be a name from abroad.
    if is_convincing and len(readings) == 1 and len(western) > fewest + 1:
        return best[0]
    word = western[0]
    pages = dict.fromkeys([*best * is_convincing, _WESTERN, "cp932", "cp936", "cp949", "cp950"])
    texts = {page: word.decode(page, "replace") for page in pages}
    choices = [
        f"encoding={p!r} for {text[:20]!r}" for p, text in texts.items() if "\ufffd" not in text
    ]
    line = sample.count(b"\n", 0, sample.find(word)) + 1
    problem = "the text is not UTF-8, and its code page is in doubt"
    raise error(line, problem, f"give {', or '.join(choices) or 'encoding='}")


def _misfits(words: list[bytes], page: str) -> list[bytes]:
    return [
        word
        for word in words
        if not all(_is_word(part, page) for part in _SIGNS.split(word.decode(page, "replace")))
    ]


def _is_word(text: str, page: str) -> bool:
    if text.isascii():
        return True
    if page in _OTHERS:
        return bool(re.fullmatch(_OTHERS[page], text))
    added = {c if c == "İ" else c.lower() for c in text if not c.isascii()}
    # No Latin word is made of accented letters alone, or has a capital one after a small letter.
    is_odd = any(a.islower() and b.isupper() and b > "z" for a, b in itertools.pairwise(text))
    is_odd |= not re.search("[A-Za-z]", text) and len(text) > 2
    return not is_odd and any(added <= set(letters) for letters in _LATIN[page])
