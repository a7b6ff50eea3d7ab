"""The page in headless Chromium, found by the roles and names that a screen reader gives."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

PRODUCT = "σ author.author_id = book.author_id ∧ price < 20 (author × book)"


def part(page, role, name):
    return page.get_by_role(role, name=name, exact=True)


def editor(page):
    return part(page, "textbox", "Query")


def visit(page, lab):
    page.goto(lab)
    expect(page.get_by_role("treeitem").first).to_be_visible()


def run(page, text):
    editor(page).fill(text)
    editor(page).press("Control+Enter")


def test_it_opens_on_the_sample_and_shows_each_operators_rows(page, sample_lab):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    visit(page, sample_lab)
    expect(page.locator("#rows-title")).to_have_text("Result 6 rows")
    part(page, "treeitem", "σ stars ≥ 4, 7 rows").click()
    expect(page.locator("#rows th")).to_contain_text(["reader_id", "stars", "title"])
    expect(page.locator("#rows tbody tr")).to_have_count(7)
    assert all(address.startswith(sample_lab.partition("?")[0]) for address in addresses)


def test_a_query_is_put_together_from_the_palette_and_the_tables(page, sample_lab):
    visit(page, sample_lab)
    editor(page).fill("")
    for name in ("project columns", "genre varchar", "book"):
        part(page, "button", name).click()
    expect(editor(page)).to_have_value("π genre book")
    expect(page.locator("#highlighted .token-symbol")).to_have_text("π")
    part(page, "button", "Run").click()
    expect(page.locator("#rows-title")).to_have_text("Result 4 rows")
    part(page, "radio", "Bags").click()
    expect(page.locator("#rows-title")).to_have_text("Result 10 rows")
    part(page, "button", "Show rows of author").click()
    expect(part(page, "dialog", "author")).to_contain_text("Odo Quill")


def test_an_error_is_marked_in_place_while_typing(page, sample_lab):
    visit(page, sample_lab)
    for text in ("-- 🙂\nπ titel (book)", "SELECT '🙂',\n  titel FROM book"):
        editor(page).fill(text)
        expect(page.locator("mark")).to_have_text("titel")
        expect(page.get_by_role("alert")).to_contain_text(re.compile('Line 2.*mean "title"'))
    page.keyboard.press("F8")
    page.keyboard.type("title")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(editor(page)).to_have_value("SELECT '🙂',\n  title FROM book")


def test_translations(page, sample_lab):
    visit(page, sample_lab)
    sql = "select * from book where book_id in (select book_id from loan)"
    run(page, sql)
    part(page, "tab", "Translations").click()
    shown = {
        "Algebra": "⋉",
        "SQL": "FROM book",
        "LaTeX": r"\ltimes",
        "Builder code": 'b.scan("book")',
        "Plan text": "LogicalFilter",
    }
    for title, text in shown.items():
        expect(part(page, "region", title)).to_contain_text(text)
    part(page, "radio", "Algebra").click()
    expect(editor(page)).to_have_value(re.compile("book ⋉"))
    part(page, "radio", "SQL").click()
    expect(editor(page)).to_have_value(sql)


def test_the_optimizer_steps_and_a_link_restores_them(page, sample_lab):
    visit(page, sample_lab)
    run(page, PRODUCT)
    part(page, "tab", "Optimizer").click()
    expect(page.locator("#law")).to_contain_text("can be tested before the join")
    expect(page.locator("#before .marked .symbol")).to_have_text(["σ", "×"])
    expect(page.locator("#before .marked").first).to_contain_text("book.author_id")
    expect(page.locator("#after .marked .symbol")).to_have_text(["⋈", "σ"])
    part(page, "button", "Next step").click()
    expect(page.locator("#position")).to_contain_text("2 of")
    part(page, "checkbox", "Filter into join").uncheck()
    expect(page.locator("#steps")).not_to_contain_text("Filter into join")
    expect(part(page, "checkbox", "Filter into join")).to_be_focused()

    part(page, "button", "Copy link").click()
    expect(page.get_by_role("status")).to_have_text("Link copied")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    page.goto(link)
    expect(part(page, "checkbox", "Filter into join")).not_to_be_checked()
    expect(editor(page)).to_have_value(PRODUCT)


def test_a_wrong_answer_gets_a_counterexample_and_a_right_one_is_remembered(page, sample_lab):
    visit(page, sample_lab)
    part(page, "tab", "Exercises").click()
    expect(editor(page)).to_have_value("")
    run(page, "σ price ≥ 20 (book)")
    expect(page.locator("#verdict")).to_contain_text("right on the given data")
    expect(part(page, "group", "Your answer gives")).to_contain_text("20.00")
    expect(part(page, "group", "It should give")).to_contain_text("No rows")
    run(page, answer := "SELECT * FROM book WHERE price > 20")
    expect(page.locator("#verdict")).to_contain_text("Right.")
    page.get_by_role("option", name="Projection").click()
    expect(editor(page)).to_have_value("")
    page.reload()
    page.get_by_role("option", name="Selection solved").click()
    expect(editor(page)).to_have_value(answer)


def test_the_keyboard_is_enough(page, sample_lab):
    def press(keys):
        for key in keys.split():
            page.keyboard.press(key)

    visit(page, sample_lab)
    press("Tab Enter Control+a Shift+Tab ArrowRight Enter")
    page.keyboard.type("town (reader)")
    press("Control+Enter")
    expect(page.locator("#rows-title")).to_have_text("Result 4 rows")
    press("Tab Tab Tab End")
    expect(part(page, "treeitem", "reader, 7 rows")).to_be_focused()
    expect(page.locator("#rows tbody tr")).to_have_count(7)
    press("Shift+Tab Shift+Tab ArrowRight")
    expect(part(page, "tabpanel", "Translations")).to_contain_text("SELECT DISTINCT town")
    press("Escape")
    expect(editor(page)).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(page, sample_lab):
    page.emulate_media(color_scheme="dark")
    visit(page, sample_lab)
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 24)")
    part(page, "button", "Switch to the light theme").click()
    part(page, "button", "A+, larger text").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(238, 240, 246)")
    expect(page.locator("body")).to_have_css("font-size", "19.125px")


def test_markup_in_data_names_queries_and_sheets_is_text(page, pets_lab):
    visit(page, pets_lab)
    expect(page.locator("#rows")).to_contain_text("Only the first 2 rows")
    editor(page).fill("σ name = '<img src=x>' ∧ ")
    part(page, "button", "<b>kind</b> varchar").click()
    page.keyboard.type(" = 'cat' (pets)")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#rows td")).to_have_text(["<img src=x>", "4", "cat"])
    shown = {"Translations": "<img src=x>", "Optimizer": "<b>kind</b>", "Exercises": "<i>pets</i>"}
    for view, text in shown.items():
        part(page, "tab", view).click()
        expect(part(page, "tabpanel", view)).to_contain_text(text)
    expect(page.locator(":is(main, aside) :is(img, b, i)")).to_have_count(0)


def test_no_column_of_a_counterexample_is_cut_off(page, sample_lab):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, sample_lab)
    part(page, "tab", "Exercises").click()
    run(page, "σ price ≥ 20 (book)")
    expect(page.locator(".given")).to_contain_text("20.00")
    hidden = "tables => tables.map(x => x.scrollWidth - x.clientWidth)"
    assert page.locator(".exhibits .rows").evaluate_all(hidden) == [0, 0, 0]


def test_stop_ends_a_query_and_the_next_one_runs(page, start_lab):
    endless = "WITH RECURSIVE t(n) AS (VALUES 1 UNION ALL SELECT n FROM t) SELECT max(n) FROM t"
    with start_lab("--seconds", 600) as (_, lab):
        visit(page, lab)
        expect(part(page, "button", "Stop")).to_be_hidden()
        run(page, endless)
        part(page, "button", "Stop").click()
        expect(page.locator("#freshness")).to_have_text("Stopped")
        expect(editor(page)).to_be_focused()
        run(page, "π genre (book)")
        expect(page.locator("#rows-title")).to_have_text("Result 4 rows")


def test_a_division_is_one_operator(page, sample_lab):
    visit(page, sample_lab)
    run(page, "loan ÷ π book_id (σ book_id = 1 (book))")
    expect(page.get_by_role("treeitem").first).to_have_accessible_name(re.compile("^÷, "))
    expect(page.get_by_role("treeitem")).to_have_count(5)
    part(page, "treeitem", "book, 10 rows").click()
    expect(page.locator("#rows tbody tr")).to_have_count(10)
