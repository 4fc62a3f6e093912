"""The HTML pages, opened from local files in headless Chromium, offline and without scripts."""

import shutil
from dataclasses import replace

import pytest
from grid_strategies import grid_of
from output_samples import AWKWARD, ICE, SOUP

from set_jax.output import writers
from set_jax.procedure import Attention, Span


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some grids, which must ask for no file but itself."""
    path, requests = tmp_path / "report.html", []
    context = browser.new_context(offline=True, java_script_enabled=False)
    context.on("request", lambda request: requests.append(request.url))

    def open_page(*grids, gold=None, width=1200):
        if gold:
            writers.write_evaluation(gold, grids, path)
        else:
            writers.write(grids, "html", path)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert set(requests) == {path.as_uri()}


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def box(page, selector, index):
    return page.locator(selector).nth(index).bounding_box()


def style(page, selector, name):
    return page.eval_on_selector_all(selector, f"all => all.map(e => getComputedStyle(e).{name})")


def test_the_page_has_steps_highlights_timelines_and_the_summary(show):
    page = show(ICE)
    assert texts(page, ".text") == list(ICE.procedure.steps)
    assert texts(page, ".text mark") == ["tray", "carton", "glass"]
    assert page.locator(".text mark").first.get_attribute("title") == "juice, ice"
    assert texts(page, "#p1-2 .events li") == ["juice destroyed unsure", "ice created at tray"]
    assert texts(page, ".stay")[:3] == ["carton", "tray", "destroyed"]
    assert texts(page, ".stay")[3:] == ["does not exist", "tray", "glass"]
    assert texts(page, ".stay.unsure") == ["destroyed", "glass"]
    assert texts(page, "dd") == [
        "juice",
        "ice",
        "2 juice ⇒ ice at tray",
        "1 juice carton → tray 3 ice tray → glass",
    ]


def test_a_stay_lies_under_its_steps_and_leads_to_its_words_in_their_colour(show):
    page = show(ICE)
    assert box(page, ".stay", 4)["x"] == pytest.approx(box(page, ".axis li", 2)["x"], abs=1)
    tray, carton, glass = style(page, ".text mark", "backgroundColor")
    assert len({tray, carton, glass}) == 3
    assert style(page, ".stay", "backgroundColor")[4:] == [tray, glass]
    page.locator(".stay").nth(4).click()
    assert texts(page, ":target mark") == ["tray", "carton"]


@pytest.mark.parametrize("compared", [False, True])
def test_attention_is_a_heatmap_for_each_step(show, compared):
    names = ICE.procedure.entities
    maps = (
        Attention(2, "entities", names, names, [[0.9, 0.1], [0.5, 0.5]]),
        Attention(2, "locations", ["<b>tray"], names, [[0.0, 1.0]]),
    )
    page = show(replace(ICE, attention=maps), gold=[ICE] if compared else None)
    page.locator(".attention summary").click()
    assert texts(page, ".attention div p") == ["2 The juice freezes."]
    assert texts(page, ".attention table") == [
        "entities juice ice juice 90 10 ice 50 50",
        "locations juice ice <b>tray 0 100",
    ]
    colours = style(page, ".attention td[style]", "backgroundColor")
    opacities = [float(colour[:-1].split(",")[-1]) for colour in colours]
    assert opacities == pytest.approx([0.7 * w for w in (0.9, 0.1, 0.5, 0.5, 0, 1)], abs=0.01)


def test_on_a_phone_each_stay_names_its_steps(show):
    assert texts(show(SOUP, width=360), ".stay") == [
        "start not used yet",
        "1 unknown",
        "2–4 pot",
        "start–4 not used yet",
    ]


@pytest.mark.parametrize("compared", [False, True])
def test_text_stays_text(show, compared):
    grids = []
    for text in AWKWARD:
        grid = grid_of([text], {text: ["?", text]}, id=text)
        track = replace(grid.tracks[0], spans=(None, Span(1, 0, len(text))))
        grids.append(replace(grid, tracks=(track,)))
    page = show(*grids, gold=grids if compared else None)
    for selector in ("article h1", ".text mark", "h3"):
        assert page.locator(selector).all_inner_texts() == AWKWARD
    assert [mark.get_attribute("title") for mark in page.locator(".text mark").all()] == AWKWARD
    assert page.locator("img, script").count() == 0


def test_control_characters_are_spelt_out(show):
    assert texts(show(grid_of(["a\0b\u202ec"], {})), ".text") == [r"a\x00b\u202ec"]


@pytest.mark.parametrize("compared", [False, True])
def test_nothing_runs_off_the_side_at_any_width(show, compared):
    word = "W" * 70
    grids = [
        grid_of([word] * steps, {word: [word + str(n) for n in range(steps + 1)]}, id=word)
        for steps in (6, 12, 30)
    ]
    page = show(*grids, gold=grids if compared else None)
    for width in (320, 720, 1100, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_text_has_enough_contrast_in_light_and_dark(show):
    def luminance(colour):
        channels = [int(part) / 255 for part in colour.removeprefix("rgb(")[:-1].split(",")]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    page = show(grid_of("abcdefgh", {"dye": ["?", *"abcdefgh"]}))
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        inks, fills = (style(page, ".stay", name) for name in ("color", "backgroundColor"))
        assert len(set(fills)) == 9
        for ink, fill in zip(map(luminance, inks), map(luminance, fills), strict=True):
            assert (ink > fill) == (scheme == "dark")
            assert (max(ink, fill) + 0.05) / (min(ink, fill) + 0.05) >= 4.5  # WCAG AA.


def test_gold_stands_beside_prediction_and_the_worst_comes_first(show):
    def sap(id, *locations):
        return grid_of(["Rise."], {"sap": locations}, id=id)

    gold = [sap(id, "root", "leaf") for id in ("right", "near", "wrong")]
    page = show(gold[0], sap("near", "root", "stem"), sap("wrong", "root", "-"), gold=gold)
    assert texts(page, "article h1") == texts(page, "nav bdi") == ["wrong", "near", "right"]
    assert texts(page, "#p2-1 .events") == ["sap → leaf", "sap → stem"]
    left, right = (box(page, "#p2-1 .events", index) for index in (0, 1))
    assert left["y"] == right["y"]
    assert left["x"] < right["x"]
    assert [len(texts(page, f"#p{n} .name.disputed")) for n in (1, 2, 3)] == [2, 2, 0]
