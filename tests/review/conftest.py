import shutil

import pytest
from playwright.sync_api import sync_playwright

from milterd.store.verify import find_faults
from tests.review.cases import Case


@pytest.fixture
def case(tmp_path):
    case = Case(tmp_path / "store")
    yield case
    assert not list(find_faults(case.store))
    case.store.close()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
