"""The report, as a browser shows it."""

from pathlib import Path

import pytest

import tasteflow
from tasteflow.reports.wording import advice
from tests.support import fashions

RATINGS = fashions(weeks=8)
MODELS = {"models": "ease,bias,trending"}


def test_a_page_says_whether_its_version_is_live_as_that_changes(train):
    first, second, held = (train(rows, **MODELS) for rows in (RATINGS[:-300], RATINGS, RATINGS[:500]))

    def status(summary):
        return Path(summary["report"]).read_text().partition('class="status')[2].partition("</b>")[0]

    assert "no longer live" in status(first)
    assert "is live" in status(second)
    assert "is not live" in status(held)
    tasteflow.rollback()
    assert "is live" in status(first)
    assert "was rolled back" in status(second)
    assert f"{second['live']['ndcg']:.3f}</text>" in Path(second["report"]).read_text()
    train(RATINGS[:-200], keep_last=0, **MODELS)
    assert not Path(held["report"]).exists()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_reads_on_a_phone_in_either_scheme(browser, trained, scheme):
    def look(page):
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto(Path(tasteflow.compare(trained)["report"]).as_uri())
        return page.evaluate(
            """() => {
                const lightness = colour => Number(colour.match(/\\d+/)[0]);
                const labels = [...document.querySelectorAll("svg text")].filter(each => each.textContent.trim());
                const swatch = [...document.querySelectorAll("td")].find(each => each.textContent == "hybrid");
                return {
                    width: document.documentElement.scrollWidth,
                    paper: lightness(getComputedStyle(document.body).backgroundColor),
                    inks: labels.map(each => lightness(getComputedStyle(each).fill)),
                    smallest: Math.min(...labels.map(each => each.getBoundingClientRect().height)),
                    opening: document.body.innerText.slice(0, 400),
                    swatch: getComputedStyle(swatch.firstElementChild).backgroundColor,
                    bars: [...document.querySelectorAll("svg .bar rect")].map(each => getComputedStyle(each).fill),
                };
            }"""
        )

    seen = browser(look, color_scheme=scheme)
    assert seen["width"] <= 375
    assert (seen["paper"] < 50) == (scheme == "dark")
    assert all(abs(ink - seen["paper"]) > 150 for ink in seen["inks"])
    assert seen["smallest"] >= 9
    assert all(words in seen["opening"] for words in ("This version is live", "for lists", "trending"))
    assert seen["swatch"] in seen["bars"]


def test_the_advice_does_not_back_a_champion_that_the_holdout_contradicts():
    comparison = {
        "champions": {"ranker": "a", "rater": "b"},
        "baseline": "c",
        "split": {},
        "models": {"a": {"ndcg": 0.12}, "b": {"rmse": 0.7}},
        "differences": [
            {"model": "c", "metric": "ndcg", "value": 0.1, "verdict": "worse"},
            {"model": "d", "metric": "rmse", "value": 0.6, "verdict": "better"},
        ],
    }
    lists, ratings = advice(comparison)
    assert lists.startswith("Use a for lists.") and "20% ahead of c (0.1000). That lead is larger" in lists
    assert ratings.startswith("Try d for predicted ratings, with --model d")
