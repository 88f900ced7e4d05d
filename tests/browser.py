"""Open a report in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

# Chromium would otherwise call home as it starts.
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
_ALL_DRAWN = "() => [...document.querySelectorAll('.chart')].every((chart) => chart.querySelector('.main-svg'))"


@contextmanager
def open_report(path, width=1200, height=900, scripts=True):
    """Yield a Playwright page once its charts are drawn. On leaving, fail on any error, dialog or request."""
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    address, faults = Path(path).resolve().as_uri(), []
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox does not start as root
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=_OFFLINE, chromium_sandbox=not is_root)
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, java_script_enabled=scripts)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: request.url != address and faults.append(f"request: {request.url}"))
        page.goto(address, timeout=120_000)
        if scripts:
            page.wait_for_function(_ALL_DRAWN)
        yield page
        browser.close()
    assert not faults
