import shutil

import pytest


@pytest.fixture(scope="module")
def browser(require):
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    require(executable, "Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a local file, and checks afterwards that it had no error and fetched nothing."""
    path, pages, errors, requests = tmp_path / "page.html", [], [], set()

    def open_page(html, **device):
        path.write_text(html, "utf-8")
        pages.append(page := browser.new_page(offline=True, **device))
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
