"""Opens pages in headless Chromium."""

import os
import tempfile
from contextlib import contextmanager

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1280,900"]


@contextmanager
def chromium(browser, driver):
    from selenium import webdriver  # only these tests need it

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(prefix="gcwhy-browser-") as profile:
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it would not start otherwise
        for flag in [*FLAGS, f"--user-data-dir={profile}", *as_root]:
            options.add_argument(flag)
        with webdriver.Chrome(service=webdriver.chrome.service.Service(driver),
                              options=options) as session:
            yield session
