import gc
import os
import shutil

import pytest

from tests.topicmodels.report.drivers import ChromiumDriver, FirefoxDriver
from tests.topicmodels.report.inputs import NO_HISTORY
from topicmodels._report import _page, write_report


def find_program(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"none of {names} is on PATH")
    return program


@pytest.fixture(scope="module")
def browser():
    program = find_program("chromium", "chromium-browser", "chrome")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Write a report and open it. It must raise no error, and fetch nothing."""
    path, page, problems, requests = tmp_path / "r.html", browser.new_page(offline=True), [], set()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_page(findings, history=NO_HISTORY, title="Title", **options):
        write_report(path, findings, history, title, "Planted", **options)
        assert path.stat().st_size < 1.01 * _page._MOST_BYTES
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (problems, requests - {path.as_uri()}) == ([], set())


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    # Playwright cannot drive a distribution's Firefox; Marionette is built into every Firefox.
    program = find_program("firefox-esr", "firefox")
    client = pytest.importorskip("marionette_driver.marionette").Marionette(
        bin=program,
        headless=True,
        port=0,
        gecko_log=os.devnull,
        workspace=str(tmp_path_factory.mktemp("firefox")),
    )
    try:
        client.start_session()
        client.timeout.script = 120
        client.set_window_rect(width=1280, height=800)
        yield client
    finally:
        client.cleanup()
        # The profiles' finalizers raise errors if they run during the interpreter's shutdown.
        client.instance = None
        gc.collect()


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def driver(request):
    """Each browser in turn."""
    if request.param == "firefox":
        yield FirefoxDriver(request.getfixturevalue("firefox"))
        return
    page, errors = request.getfixturevalue("browser").new_page(offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    yield ChromiumDriver(page)
    page.close()
    assert errors == []


@pytest.fixture
def write_page(tmp_path):
    def write(findings, **options):
        path = tmp_path / "report.html"
        write_report(path, findings, NO_HISTORY, "Title", "Planted", **options)
        return path

    return write
