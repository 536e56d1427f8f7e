"""Text for people. Users' text stays text, as an ID and in a terminal, a spreadsheet or markdown."""

import re
import unicodedata
from collections.abc import Iterable

_LATE_ARTICLE = re.compile(r"^(.*), (the|an?)(?= \(|$)")
_ACCENT_OR_APOSTROPHE = re.compile(r"[\u0300-\u036f'\u2019]")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}\b)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# What a spreadsheet would run as a formula. A plain signed number is no formula.
FORMULA_START = r"^[=@+\-\t\r]"
PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def as_id(value: object) -> str:
    """IDs are text. pandas turns whole numbers into floats beside a blank, so 42.0 is "42" too."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


def as_seen(text: str) -> str:
    """The same for texts that look the same, whatever kind of space, accent or digit they were typed with."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def name_key(name: str) -> str:
    """The same for "The Matrix" and "matrix, the", and with or without accents and apostrophes."""
    plain = _ACCENT_OR_APOSTROPHE.sub("", unicodedata.normalize("NFKD", name)).casefold()
    return _LATE_ARTICLE.sub(r"\2 \1", " ".join(plain.split()))


def as_number(text: str) -> float:
    """An attribute's value, such as 5.2, 5,2 or 5.2%. NaN if it is no number, or ambiguous like 1,200."""
    try:
        return float(_DECIMAL_COMMA.sub(".", as_seen(text)).rstrip("% "))
    except ValueError:
        return float("nan")


def mention_of(ids: Iterable[str]) -> re.Pattern[str]:
    """Matches any of them in free text, except as part of a longer word."""
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, ids))})(?!\w)")


def printable(text: str) -> str:
    """Control characters spelt out, so that they cannot drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spreadsheet_safe(text: str) -> str:
    return "'" + text if re.match(FORMULA_START, text) and not re.match(PLAIN_NUMBER, text) else text


def markdown_safe(text: str) -> str:
    """Markdown passes HTML through, so every mark is written as a character reference."""
    return re.sub(r"[^\w\s,]|_", lambda match: f"&#{ord(match[0])};", printable(text))


def format_cell(value: object, digits: int = 2) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
