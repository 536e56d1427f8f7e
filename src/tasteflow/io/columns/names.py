"""What a column's header usually means."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from tasteflow.text import as_seen

Role = Literal["user", "item", "rating", "time", "name", "count"]

_USERS = "user|reviewer|customer|member|profile|rater|person|account|author|visitor|client|reader|player|student"
_USERS += "|buyer|shopper|listener|viewer"
_ITEMS = (
    "item|movie|film|beer|wine|book|product|place|restaurant|hotel|business|game|song|track|album|joke|recipe"
    "|anime|show|course|app|article|listing|offering|artist|video|page"
)
_EVENTS = "event|order|invoice|purchase|transaction|sale|click|view|visit|play|listen"

# Each is matched against the header's words run together. An earlier pattern outranks a later one.
_PATTERNS: dict[Role, tuple[str, ...]] = {
    "user": (
        rf"(review)?({_USERS})(id|key|no|number)|uid",
        rf"(review)?({_USERS})",
        rf"(review)?({_USERS})name",
        r"(whatis)?your(first|full)?name|respondent|participant",
    ),
    "item": (
        rf"({_ITEMS}){{1,2}}(id|key|no|number|code)|iid|asin|isbn|sku|stockcode",
        _ITEMS,
        rf"({_ITEMS})(name|title)",
        "title",
    ),
    "rating": (
        r"(review|rating|ratings|score)?overall(rating|score)?",
        rf"(review|user|star|{_ITEMS})?ratings?",
        r"(review|user)?(score|stars|grade)",
        r"(my|your)(rating|score|stars|grade)",
    ),
    "time": (
        r"(unix)?(review|rating|rated)?(timestamp|timeunix)|unix(review)?time",
        r"(review|rating|rated|reviewed)?(time|date|datetime)|ts|(created|rated|reviewed)(at|on)|created",
        rf"({_EVENTS})(time|date|datetime|timestamp|ts|e?d(at|on))|bought(at|on)",
    ),
    "name": (rf"({_ITEMS})(name|title)", "title|name", rf"({_ITEMS})?description"),
    "count": (rf"quantity|qty|units|({_EVENTS})?count|(n|num)?({_EVENTS})s",),
}

_NEVER_ASPECTS = frozenset(
    "abv ibu age price cost year month day week hour time timestamp date votes vote count counts num number "  # noqa: SIM905
    "helpful helpfulness useful funny cool likes id key code zip index row unnamed rank verified gender sex "
    "n quantity qty duration season episodes weekday is has flag avg average mean total "
    "sum pct percent size length words level rownum photos views".split()
)
_RATING_WORDS = frozenset({"review", "rating", "ratings", "score", "stars", "rate"})
_ASPECT_WORDS = frozenset(
    "aroma appearance palate taste look smell feel flavor flavour mouthfeel food service ambience ambiance "  # noqa: SIM905
    "atmosphere value cleanliness location rooms room sleep comfort staff story acting direction visuals "
    "quality plot sound graphics gameplay animation character enjoyment".split()
)
_VERDICT_HEADER = re.compile(r"(dis)?liked?|thumbs?|vote|verdict|sentiment|opinion|feedback|reaction|recommend(ed)?")
_VERDICT = re.compile(r"(thumbs?\W?)?(up|down)|(dis)?liked?|loved?|hated?|good|bad|positive|negative|[👍👎★⭐].*")
_SUMMARY = re.compile(
    r"((grand|row|column|user|item|movie|group|overall) )?"
    r"(totals?|sum|mean|avg|average|median|count|std|stdev|std dev|variance|(l2 )?norm|number of ratings"
    r"|votes|highest|lowest|maximum|minimum|rank|out of)"
    r"( (ratings?|score|rows|records|reviews))?( \d+)?"
)
_ABOUT_THE_ROW = re.compile(
    r"|unnamed \d+|index|row|no|id|timestamp|date|progress|finished|how old are you"
    r"|(your )?(age|gender|sex|name|email( address)?|comments?|notes?)"
)


def words(header: str) -> list[str]:
    """ "review_overall", "Review Overall" and "reviewOverall" all give the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", as_seen(header)).lower())


def candidates(role: Role, headers: Sequence[str]) -> list[str]:
    """The headers that fit the role best. More than one means that it is ambiguous."""
    if role == "user" and any(words(header)[:1] in (["book"], ["isbn"]) for header in headers):
        headers = [header for header in headers if "author" not in words(header)]  # who wrote the book, not the review
    for pattern in _PATTERNS[role]:
        if found := [header for header in headers if re.fullmatch(pattern, "".join(words(header)))]:
            return found
    return []


def roles_named(cells: Sequence[str]) -> int:
    """How many of the main columns a row gives a usual name to."""
    roles: tuple[Role, ...] = ("user", "item", "rating")
    return sum(bool(candidates(role, cells[:200])) for role in roles)


def is_summary(label: str) -> bool:
    """Mean, Total and the like. Max and Min are left out, as people and films have those names."""
    return bool(_SUMMARY.fullmatch(" ".join(words(label))))


def is_no_item(header: str) -> bool:
    """Among a sheet's headers: a blank, a summary, or something about the user."""
    return is_summary(header) or bool(_ABOUT_THE_ROW.fullmatch(" ".join(words(header))))


def without_decimals(ids: list[str]) -> list[str]:
    whole = [re.fullmatch(r"(-?\d+)[.,]0+", each) for each in ids]
    return [match[1] for match in whole if match] if all(whole) else ids


def may_be_aspect(header: str) -> bool:
    """A price is no aspect, but a price rating is."""
    parts = set(words(header))
    barred = parts & _NEVER_ASPECTS
    return bool(parts) and (not barred or (barred <= {"price", "cost"} and bool(parts & _RATING_WORDS)))


def sounds_like_aspect(header: str) -> bool:
    return bool(words(header)) and set(words(header)) - _RATING_WORDS <= _ASPECT_WORDS


def has_other_meanings(header: str) -> bool:
    """An aspect's name that is as often a sum of money, a place or a count."""
    return words(header) in (["value"], ["location"], ["room"], ["rooms"], ["staff"], ["service"])


def has_rating_word(header: str) -> bool:
    return not _RATING_WORDS.isdisjoint(words(header))


def sounds_like_verdict(header: str, values: Iterable[str]) -> bool:
    named = any(word in _RATING_WORDS - {"review"} or _VERDICT_HEADER.fullmatch(word) for word in words(header))
    return (named and may_be_aspect(header)) or any(_VERDICT.fullmatch(value.casefold()) for value in values)


def is_no_verdict(header: str) -> bool:
    """An ID, or a blank: pandas saves its row numbers under one."""
    parts = words(header) or ["index"]
    return parts[-1] in ("id", "no", "number", "key", "code", "index", "session") or parts[0] == "unnamed"


def attribute_name(header: str) -> str:
    """`beer_style` is `style`."""
    parts = words(header)
    return "_".join(parts[1:] if len(parts) > 1 and re.fullmatch(_ITEMS, parts[0]) else parts)


def aspect_names(aspects: Sequence[str], overall: str | None) -> list[str]:
    """Each header less the words that all the rating columns share: `review_aroma` is `aroma`."""
    split = [words(header) for header in aspects]
    shared = set.intersection(*map(set, [*split, *([words(overall)] if overall else [])])) if split else set()
    if not overall and len(split) == 1:
        shared = set()
    for dropped in (shared | _RATING_WORDS, shared, set()):
        names = ["_".join(word for word in parts if word not in dropped) for parts in split]
        if all(names) and len({*names, "overall"}) == len(names) + 1:
            return names
    return [f"aspect_{number}" for number in range(1, len(aspects) + 1)]
