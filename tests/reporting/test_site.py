import csv
import re
import threading
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urldefrag, urljoin
from urllib.request import ProxyHandler, build_opener
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alignbench import InputError, leaderboard
from alignbench.reporting.site.charts import Axis
from alignbench.reporting.site.output_directory import MANIFEST_NAME, make_slug

MARKUP = '../<img src=x onerror="document.title=1"> & {{ 1 }}'


@pytest.fixture(scope="module")
def site_directory(make_result, tmp_path_factory):
    root = tmp_path_factory.mktemp("board")
    hit_rates = {f"entrant-{index}": 0.2 + index / 25 for index in range(18)} | {MARKUP: 0.99}
    for name, hit_rate in hit_rates.items():
        make_result(name, hit_rate, sizes=(2, 4, 8), summary=name).save(root / "results")
    make_result("oracle-entrant", 0.5, oracle=True, sizes=(2, 4, 8)).save(root / "results")
    make_result("entrant-0", 0.5, task=MARKUP, origin="rendered").save(root / "results")
    study = root / "studies" / "taps"
    study.mkdir(parents=True)
    (study / "a curve.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="300"/>'
    )
    (study / "draft.txt").write_text("not linked")
    (study / "README.md").write_text(
        "# Taps, again\n\nThe *opening*.\n\n![curve](a%20curve.svg)\n\n<script>x()</script>\n\n"
        "## First part\n\n## Second part\n\n"
        f"| {'wide | ' * 30}\n| {'--- | ' * 30}\n"
    )
    return leaderboard(root / "results", "html", root / "site").parent


@pytest.fixture
def page(browser):
    """An offline page with a mobile viewport. Any script error or failed request fails the test."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("requestfailed", lambda request: errors.append(request.url))
    yield page
    page.close()
    assert not errors


def get_visible_labels(page):
    return page.locator("#ranking tbody tr:visible th").all_inner_texts()


@pytest.fixture
def site_url(site_directory):
    """The site's URL on a local server, in a subdirectory as on GitHub Pages."""
    handler = partial(SimpleHTTPRequestHandler, directory=site_directory.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/{site_directory.name}/"
        server.shutdown()


def test_site_served_from_subdirectory_has_no_broken_link(site_directory, site_url):
    opener = build_opener(ProxyHandler({}))
    text_by_url, pending_urls = {}, {site_url + "index.html"}
    while pending_urls:
        url, anchor = urldefrag(pending_urls.pop())
        assert url.startswith(site_url)
        if url not in text_by_url:
            with opener.open(url) as response:
                text = text_by_url[url] = response.read().decode(errors="replace")
            assert not re.search(r'src="https?:|<link[^>]*"https?:|url\(|@import', text), url
            links = re.findall(r'<[^<>]* (?:href|src)="(?!https?:)([^"]*)"', text)
            pending_urls.update(urljoin(url, unescape(link)) for link in links)
        assert not anchor or f'id="{anchor}"' in text_by_url[url], (url, anchor)
    files = [path for path in site_directory.rglob("*") if path.is_file()]
    assert len(text_by_url) == len(files) - 1  # Every file except the manifest is reachable.


def test_site_charts_are_valid_svg(site_directory):
    titles = {
        ElementTree.parse(path).getroot().get("aria-label")
        for path in site_directory.glob("plots/*.svg")
    }
    assert titles == {
        *(f"F-measure against {x_label}" for x_label in ("size", "time")),
        "F-measure within each tolerance",
        "F-measure (%) by condition",
    }


def test_pages_fit_mobile_viewport_and_escape_labels(site_directory, page):
    entrant = f"entrants/{make_slug(MARKUP)}"
    for name in ("index", "tasks/taps", "tasks/taps.cases", entrant, "studies/taps/index"):
        page.goto((site_directory / f"{name}.html").as_uri(), wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert ("<script>" if "studies" in name else MARKUP) in page.inner_text("main")
        assert page.locator("main script, main [onerror]").count() == 0


def test_task_page_supports_keyboard_filtering_sorting_and_navigation(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    assert get_visible_labels(page)[:2] == [MARKUP, "entrant-17"]
    for key in ("Tab", "Enter", *["Tab"] * 4):  # The skip link, three links, then the search box.
        page.keyboard.press(key)
    page.keyboard.type("ANT-1")
    assert len(get_visible_labels(page)) == 9
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert get_visible_labels(page)[:2] == ["entrant-1", "entrant-10"]
    assert page.inner_text("[aria-sort=ascending]") == "Entrant"
    page.get_by_role("link", name="entrant-10").first.press("Enter")
    page.wait_for_url("**/entrant-10.html#taps")
    assert "alignbench run taps -a entrant-10" in page.inner_text("main")


def test_table_sorts_numerically_with_missing_rank_last(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    for descending in (False, True):
        page.get_by_role("button", name="Rank", exact=True).click()
        *ranks, last = page.locator("#ranking tbody td:first-child").all_inner_texts()
        assert ranks == sorted(ranks, key=int, reverse=descending)
        assert last == "–"


def test_table_first_click_sorts_best_value_first(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    for heading, expected_label in (("Recall (%)", MARKUP), ("Time (s)", "entrant-0")):
        page.locator("#ranking").get_by_role("button", name=heading).click()
        assert get_visible_labels(page)[0] == expected_label


def test_win_table_sorts_by_displayed_difference(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    for is_descending in (True, False):
        page.locator("#wins thead th").nth(5).click()
        texts = page.locator("#wins tbody tr > :nth-child(6)").all_inner_texts()
        differences = [float(text.replace("−", "-").rstrip("*") or 0) for text in texts]
        assert len(set(differences)) == 19
        assert differences == sorted(differences, reverse=is_descending)


def test_ranking_selection_has_one_line_per_row(site_directory, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    page.locator("#ranking table").select_text()
    lines = page.evaluate("getSelection().toString()").strip().splitlines()
    assert [line.count("\t") for line in lines] == [8] * 21
    assert lines[0].startswith("Rank\tEntrant")


def test_filter_reports_query_without_match(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.html").as_uri())
    for query, expected_message in (("absent", "No entrant matches “absent”."), ("", "")):
        page.get_by_role("searchbox").fill(query)
        assert page.inner_text("output") == expected_message


def test_study_page_has_contents_and_readable_figure_on_mobile(site_directory, page):
    page.goto((site_directory / "studies" / "taps" / "index.html").as_uri())
    assert page.locator(".contents a").all_inner_texts() == ["First part", "Second part"]
    assert page.locator("article img").bounding_box()["width"] >= 900


def test_table_has_scroll_hint_only_while_it_overflows(site_directory, page):
    page.goto((site_directory / "tasks/taps.html").as_uri())
    page.wait_for_selector("#ranking .overflow-hint", timeout=10_000)
    page.set_viewport_size({"width": 1280, "height": 740})
    page.wait_for_selector("#ranking .overflow-hint", state="hidden", timeout=10_000)


def test_case_page_and_csv_have_the_same_scores(site_directory, page):
    page.goto((site_directory / "tasks" / "taps.cases.html").as_uri())
    with (site_directory / "downloads" / "taps.cases.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    assert len(records) == 20 * 54
    assert page.locator("thead th").nth(2).inner_text() == "entrant-17"
    assert page.locator("tbody tr > :nth-child(3)").all_inner_texts() == [
        f"{100 * float(record['f_measure']):.1f}"
        for record in records
        if record["algorithm"] == "entrant-17"
    ]


def test_site_copies_only_linked_files_inside_study_directory(
    site_directory, make_result, tmp_path
):
    assert {path.name for path in (site_directory / "studies" / "taps").iterdir()} == {
        "index.html",
        "a curve.svg",
    }
    study = tmp_path / "studies" / "s"
    study.mkdir(parents=True)
    (tmp_path / "private.txt").write_text("private")
    (study / "link.png").symlink_to(tmp_path / "private.txt")
    (study / "README.md").write_text("[a](../../private.txt) ![b](link.png)")
    make_result("a", 0.5).save(tmp_path / "results")
    leaderboard(tmp_path / "results", "html", tmp_path / "site")
    assert "private.txt" not in (tmp_path / "site/studies/s/index.html").read_text("utf-8")
    assert not [
        path for path in (tmp_path / "site").rglob("*.*") if path.read_bytes() == b"private"
    ]


def test_site_rebuild_deletes_only_manifest_files(mixed_results, tmp_path):
    site_directory = tmp_path / "site"
    leaderboard(mixed_results, "html", site_directory)
    unrelated_paths = [
        site_directory / "CNAME",
        site_directory / "entrants" / "mine.html",
        tmp_path / "outside.txt",
    ]
    for path in unrelated_paths:
        path.write_text("mine")
    with (site_directory / MANIFEST_NAME).open("a") as manifest:
        manifest.write("../outside.txt\n")
    leaderboard(mixed_results[:1], "html", site_directory)
    assert {path.name for path in (site_directory / "entrants").iterdir()} == {
        "poor.html",
        "mine.html",
    }
    assert [path.read_text() for path in unrelated_paths] == ["mine"] * 3


def test_site_refuses_to_overwrite_unlisted_file(mixed_results, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not written by alignbench"):
        leaderboard(mixed_results, "html", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_make_slug_distinguishes_case_and_punctuation():
    names = ["dtw", "DTW", "dtw:a=1", "dtw-a-1", "dtw a 1", "音", "響", ""]
    assert len({make_slug(name).lower() for name in names}) == len(names)


@given(
    st.lists(st.integers(1, 10**9).map(lambda integer: integer / 10**4), min_size=1), st.booleans()
)
def test_axis_range_contains_all_values(values, logarithmic):
    axis = Axis("", values, logarithmic)
    assert all(-1e-6 <= axis.compute_fraction(value) <= 1 + 1e-6 for value in values)
    assert 2 <= len(axis.select_labelled_ticks()) <= 12
