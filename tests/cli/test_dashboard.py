"""The dashboard and the report, in a real browser. SCREENSHOTS may name a folder for pictures."""

import os
import shutil

import pytest
from selenium import webdriver

import tunefarm
from bench.cluster import wait_for
from tests.cli.lasting import HOSTILE, LastingFarm
from tests.conftest import query


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1280,1500",
    ):
        options.add_argument(flag)
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return browser.execute_script(script, selector)


def check_job(browser, name):
    wait_for(lambda: texts(browser, "#curve path.best"), "the curve")
    assert texts(browser, "#job h2") == [f"Job 1: {HOSTILE}"]
    shares = [float(text[:-1]) for text in texts(browser, "#tasks td:nth-child(3)")]
    assert (len(shares), sum(shares)) == (4, pytest.approx(100, abs=2))
    assert 1 < float(texts(browser, "#tasks td:nth-child(7)")[0][:-1]) < 200  # Of the peak.
    assert [pre[:10] for pre in texts(browser, "#schedules pre")] == ["schedule 1"] * 2
    wait_for(
        lambda: texts(browser, "#failures td") == ["2", "wrong", "</script><b>1"], "the failures"
    )
    assert not texts(browser, "img, td b")
    if folder := os.environ.get("SCREENSHOTS"):
        browser.save_screenshot(f"{folder}/{name}.png")


def test_the_page_follows_a_live_job_and_the_report_keeps_it(workspace, cnn, browser):
    farm = LastingFarm(workspace)
    browser.get(farm.link)
    wait_for(lambda: "None yet" in texts(browser, "#jobs")[0], "the empty page")
    farm.run("tune", cnn, "--budget", "10m", "--name", HOSTILE, "--detach")
    farm.await_trials(1, 10)
    workspace.state = farm.state
    query(  # No real candidate fails to order.
        workspace,
        "insert into trials select n, job, task, target, device, generator, '', '', false, worker,"
        " 'wrong', '</script><b>' || n, '{}', '{}', null, false"
        " from (select * from trials limit 1) one, generate_series(1, 2) n",
    )
    check_job(browser, "live")
    assert texts(browser, "#jobs td:nth-child(6)") == ["running"]
    assert texts(browser, "#workers td:nth-child(2)") == ["builder", "measure"]
    trials = texts(browser, "#jobs td:nth-child(8)")
    wait_for(lambda: texts(browser, "#jobs td:nth-child(8)") != trials, "the page to move")

    farm.run("cancel", 1)
    wait_for(lambda: "cancelled" in texts(browser, "#job")[0], "the end")
    browser.find_element("css selector", "#tasks tbody tr:last-child").click()
    last = texts(browser, "#tasks td:first-child")[-1]
    assert texts(browser, "#schedules h2") == [f"Schedules of {last}"]
    loaded = "return performance.getEntriesByType('resource').map(entry => entry.name)"
    assert all(url.startswith(f"{farm.page}api/") for url in browser.execute_script(loaded))
    assert browser.get_log("browser") == []

    farm.run("report", 1, "-o", "out/job.html", key="read-only")
    farm.stop()
    wait_for(lambda: "Not up to date" in texts(browser, "#trouble")[0], "the page to say so")
    browser.get((workspace.folder / "out/job.html").as_uri())
    check_job(browser, "report")
    assert browser.execute_script(loaded) == []


def test_a_kernels_report_shows_which_parameters_matter(workspace, browser):
    source = "float f() { return big * (1 + 0.1 * small); }"
    parameters = {"idle": ["'<b>'", "'a b'"], "small": [0, 1, 2], "big": [1, 2, 4, 8]}
    tunefarm.tune_kernel("f", source, 1, [], parameters, quiet=True, state=workspace.state)
    workspace.run("report", 1, "-o", "job.html")
    browser.get((workspace.folder / "job.html").as_uri())
    assert texts(browser, "#insight td:first-child")[0] == "big"
    assert texts(browser, "#insight td:last-child") == ["99%", "\u2013", "\u2013"]
    heights = "return [...document.querySelectorAll('.bin')].map(e => e.getBBox().height)"
    filled = [place for place, height in enumerate(browser.execute_script(heights)) if height > 0]
    assert filled == [0, 1, 7, 8, 9, 14, 15, 16, 22, 23]  # Of 24 equal steps from log 1 to log 9.6.
    assert len(texts(browser, "#insight path")) == 2
    assert not texts(browser, "td b")
    assert browser.get_log("browser") == []
    if folder := os.environ.get("SCREENSHOTS"):
        browser.find_element("id", "insight").screenshot(f"{folder}/insight.png")
