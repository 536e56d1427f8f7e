"""The explorer, in Chromium."""

import json

import pytest

from tests.http.hosting import Served
from tests.support import USER, aisles, purchases, run_command

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script> &amp; '


@pytest.fixture(scope="module")
def site(train, reviews, tmp_path_factory):
    """Every name, user and attribute is full of HTML."""
    folder = tmp_path_factory.mktemp("explorer")
    marked = {column: MARKUP + reviews[column] for column in (USER, "beer_name")}
    train(reviews.assign(**marked, beer_style="<b>" + reviews["beer_style"]), folder / "store")
    with Served(folder / "store", folder=folder) as server:
        yield server


@pytest.fixture
def explore(browser, site):
    def visit(action, server=site, **context):
        def signed_in(page):
            troubles, asked = [], []
            page.on("pageerror", lambda error: troubles.append(error))
            page.on("request", lambda request: asked.append(request.url))
            page.goto(server.new_link())
            drawn(page)
            result = action(page)
            assert not troubles and not page.evaluate("window.ran") and not page.locator("img, body script").count()
            assert all(address.startswith(server.address) for address in asked)
            return result

        return browser(signed_in, **context)

    return visit


def drawn(page):
    page.wait_for_selector("#explorer[aria-busy=false]")
    return page.locator("#model li .name").all_text_contents()


def pick(page, box, text):
    page.fill(box, text)
    page.locator("[role=listbox]:visible [role=option]:first-child").filter(has_text=text).wait_for()
    page.keyboard.press("Enter")
    drawn(page)


def test_a_new_person_rates_three_beers_moves_a_slider_and_sees_the_commands_list(explore, site):
    beers = [row["name"] for row in site.get("items", n=3)["items"]]

    def act(page):
        for name, rating in zip(beers, "542", strict=True):
            pick(page, "#find-item", name.removeprefix(MARKUP))
            page.get_by_role("group", name=f"Your rating of {name}", exact=True).get_by_text(rating).click()
        before = drawn(page)
        page.get_by_label("aroma").focus()
        for _ in range(20):
            page.keyboard.press("ArrowRight")
        after, cards = drawn(page), page.locator("#model li")
        shown = [card.locator("dd, .predicted, .reason").all_text_contents() for card in cards.all()]
        return before, after, shown, cards.locator(".rank").all_text_contents(), page.text_content("#model .dropped")

    before, after, shown, ranks, dropped = explore(act)
    rated = [flag for name, rating in zip(beers, "542", strict=True) for flag in ("--rated", f"{name}={rating}")]
    printed = run_command("recommend", *rated, "--weights", "aroma=3", "--json", "--store", site.store)
    rows = json.loads(printed.stdout)["items"]
    assert after == [row["name"] for row in rows] != before and all(name.startswith(MARKUP) for name in after)
    for row, texts, rank in zip(rows, shown, ranks, strict=True):
        aspects = [f"{row[aspect]:.2f}" for aspect in ("aroma", "appearance", "palate", "taste")]
        assert texts == [*aspects, row["reason"], f"{row['rating']:.2f}predicted"]
        moved = before.index(row["name"]) + 1 - row["rank"] if row["name"] in before else None
        mark = "new" if moved is None else f"▲{moved}" if moved > 0 else f"▼{-moved}" if moved else ""
        assert rank == f"{row['rank']}{mark}"
    assert all(name in dropped for name in set(before) - set(after))


def test_the_address_holds_the_state_so_reload_and_back_work(explore, site):
    user = f"{MARKUP}generated-17"

    def act(page):
        steps = [drawn(page)]
        pick(page, "#find-user", "generated-17")
        steps.append(drawn(page))
        page.click("#use-drivers")
        steps.append(drawn(page))
        weights = [float(slider.input_value()) for slider in page.get_by_role("slider").all()]
        page.select_option("#attribute", "style")
        page.fill("#value", "<b>Stout")
        page.keyboard.press("Enter")
        steps.append(drawn(page))
        page.select_option("#versus select", "mf")
        page.reload()
        assert drawn(page) == steps[-1] and page.text_content("#who") == user
        assert "Highest predicted rating" in page.text_content("#versus")
        other = page.locator("#versus li .name").all_text_contents()
        assert set(page.locator("#model .shared .name").all_text_contents()) == set(steps[-1]) & set(other) != set()
        for earlier in reversed(steps):
            page.go_back()
            assert drawn(page) == earlier
        return steps, weights

    steps, weights = explore(act)
    assert weights == pytest.approx(list(site.get("profile", user=user)["drivers"].values()), abs=0.051)
    assert steps[1] == [row["name"] for row in site.get("recommend", user=user)["items"]]
    assert steps[3] and all("Stout" in name for name in steps[3])


def test_dragging_a_slider_reorders_the_list_and_is_one_step_back(explore):
    def act(page):
        pick(page, "#find-user", "generated-17")
        before, box = drawn(page), page.get_by_label("appearance").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.22, middle := box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"], middle, steps=8)
        page.locator("#model :is(.rose, .fell)").first.wait_for()
        during = drawn(page)
        page.mouse.up()
        address = page.evaluate("location.href")
        page.go_back()
        return before, during, address, drawn(page)

    before, during, address, back = explore(act)
    assert before != during and "appearance%3D5" in address and back == before


def test_an_item_opens_its_similar_items_by_keyboard(explore, site):
    def act(page):
        page.locator("#model li .name").first.focus()
        page.keyboard.press("Enter")
        drawn(page)
        similar = page.locator("dialog li .name").all_text_contents()
        page.keyboard.press("Escape")
        first = drawn(page)[0]
        assert not page.locator("dialog").is_visible() and page.locator(":focus").text_content() == first
        return first, similar

    first, similar = explore(act)
    assert similar == [row["name"] for row in site.get("similar", item=first)["items"]] != []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_and_can_be_read_in_either_scheme(explore, scheme):
    def look(page):
        page.set_viewport_size({"width": 360, "height": 700})
        pick(page, "#find-user", "generated-17")
        return page.evaluate(
            """() => {
                const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).reduce(
                    (sum, part, at) => sum + [0.2126, 0.7152, 0.0722][at] * ((part / 255 + 0.055) / 1.055) ** 2.4, 0.05);
                const paper = light(getComputedStyle(document.querySelector(".panel")).backgroundColor);
                const inks = [...document.querySelectorAll("#lists li *, a")].map((each) => light(getComputedStyle(each).color));
                return {
                    width: document.documentElement.scrollWidth,
                    paper,
                    contrast: Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink))),
                    cut: [...document.querySelectorAll(".name")].some((each) => each.scrollWidth > each.clientWidth),
                };
            }"""  # noqa: E501
        )

    seen = explore(look, color_scheme=scheme)
    assert seen["width"] <= 360 and not seen["cut"] and seen["contrast"] >= 4.5
    assert (seen["paper"] < 0.2) == (scheme == "dark")


def test_a_used_link_leads_to_a_form_that_takes_the_token(browser, site):
    link = site.new_link()
    site.stranger.get(link)
    site.stranger.cookies.clear()

    def act(page):
        page.goto(link)
        page.get_by_label("Or paste the token").fill(site.credentials.token)
        page.keyboard.press("Enter")
        drawn(page)
        page.get_by_role("link", name="Report").click()
        return page.text_content(".status")

    assert "This version is live" in browser(act)


def test_events_need_no_ratings_and_show_no_sliders(explore, train):
    aisles().to_csv("items.csv", index=False)
    train(purchases(), items="items.csv", feedback="events")

    def act(page):
        pick(page, "#find-item", "Thing 13")
        assert not page.get_by_role("slider").count()
        return drawn(page)

    with Served(".tasteflow") as server:
        assert explore(act, server) == [row["name"] for row in server.post("recommend", ratings=[13])["items"]]
