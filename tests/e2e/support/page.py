"""Reads the HTML page in a browser, and operates it with the mouse or with the keyboard alone."""

import os
from pathlib import Path

from support.processes import wait_until

TAB, ENTER, SHIFT, ESCAPE, SPACE = "\ue004", "\ue007", "\ue008", "\ue00c", " "
PAGE_DOWN, HOME, RIGHT, DOWN = "\ue00f", "\ue011", "\ue014", "\ue015"
MOST_TABS = 40


def size_text(size):
    """Python's rounding is that of C."""
    power = max(size.bit_length() - 1, 0) // 10
    return three_digits(size / 1024 ** power, " KMG"[power] + "iB") if power else f"{size} B"


def duration_text(nanoseconds):
    for unit, name in (10 ** 9, "s"), (10 ** 6, "ms"), (1000, "us"):
        if nanoseconds >= unit:
            return three_digits(nanoseconds / unit, name)
    return f"{nanoseconds} ns" if nanoseconds else "0"


def three_digits(number, unit):
    return f"{number:.{2 if number < 9.995 else 1 if number < 99.95 else 0}f} {unit}"


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(Path(path).resolve().as_uri())
        wait_until(lambda: self.evaluate("document.readyState") == "complete")

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def each(self, selector, expression):
        """Evaluates an expression with `it` set to each matching element."""
        return self.evaluate(
            f"[...document.querySelectorAll(arguments[0])].map(it => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent.trim()")

    def text(self, selector):
        """Of the one such element that is visible, or None."""
        [text] = [text for text in self.each(selector, "it.checkVisibility() && it.innerText")
                  if text] or [None]
        return text

    def table(self, selector):
        """Rows as dictionaries by heading."""
        headings, *rows = self.each(f"{selector} tr", "[...it.cells].map(cell => cell.innerText)")
        return [dict(zip(headings, (cell.strip() for cell in row))) for row in rows]

    def has_focus(self, selector):
        return self.evaluate("document.activeElement.matches(arguments[0])", selector)

    @property
    def sections(self):
        return self.each("section", "it.id")

    def assert_is_sound(self):
        """It has loaded nothing and raised nothing, and it fits the window."""
        assert self.browser.get_log("browser") == []
        assert self.evaluate("performance.getEntriesByType('resource')") == []
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def save_screenshot(self, name):
        size = self.browser.get_window_size()
        height = self.evaluate("document.documentElement.scrollHeight")
        self.browser.set_window_size(size["width"], height + size["height"] // 4)
        self.browser.save_screenshot(str(Path(os.environ["GCWHY_SCREENSHOTS"], f"{name}.png")))
        self.browser.set_window_size(**size)


class User:
    def __init__(self, page):
        self.page = page

    def actions(self):
        from selenium.webdriver import ActionChains  # only the tests of the page need it

        return ActionChains(self.page.browser, duration=0)

    def press(self, keys, shift=False):
        actions = self.actions()
        (actions.key_down(SHIFT).send_keys(keys).key_up(SHIFT) if shift
         else actions.send_keys(keys)).perform()


class Mouse(User):
    def point_at(self, element, x=0):
        """`x` is from the element's centre."""
        self.page.evaluate("arguments[0].scrollIntoView({block: 'center'})", element)
        return self.actions().move_to_element_with_offset(element, round(x), 0)

    def activate(self, selector):
        self.point_at(self.page.find(selector)[0]).click().perform()

    toggle = activate

    def search(self, section, text):
        self.activate(f"{section} input[type=search]")
        self.press(text)

    def choose_measure(self, measure):
        self.activate(f"input[value={measure}]")

    def choose_process(self, index):
        self.page.find("#process option")[index].click()

    def inspect_match(self, section):
        self.point_at(self.page.find(f"{section} .match rect")[0]).perform()

    def zoom_to_match(self, section):
        self.activate(f"{section} .match rect")

    def leave_zoom(self, section):
        self.activate(f"{section} .back")

    def on_timeline(self, fraction, miss=0):
        """Points at a fraction of the time axis, or `miss` pixels beside it."""
        [chart] = self.page.find("#timeline svg:first-of-type")
        left, right = self.page.each("#timeline .grid",
                                     "[it.x1.baseVal.value, it.x2.baseVal.value]")[0]
        x = left + fraction * (right - left) + miss
        return self.point_at(chart, x - chart.rect["width"] / 2)

    def pick_longest_pause(self, fraction):
        self.on_timeline(fraction, miss=-3).click().perform()

    def select_tenths(self, first, last):
        self.on_timeline(first / 10).click_and_hold().perform()
        self.on_timeline(last / 10).release().perform()

    def clear_range(self):
        self.activate("#selection .clear")


class Keyboard(User):
    def tab_to(self, selector):
        is_behind = self.page.evaluate("""document.activeElement.compareDocumentPosition(
            document.querySelector(arguments[0])) & Node.DOCUMENT_POSITION_PRECEDING""", selector)
        for _ in range(MOST_TABS):
            if self.page.has_focus(selector):
                return
            self.press(TAB, shift=is_behind)
        raise AssertionError(f"Tab does not reach {selector}")

    def activate(self, selector):
        self.tab_to(selector)
        self.press(ENTER)

    def toggle(self, selector):
        self.tab_to(selector)
        self.press(SPACE)

    def search(self, section, text):
        self.tab_to(f"{section} input[type=search]")
        self.press(text)

    def choose_measure(self, measure):
        self.tab_to("input[name=measure]")
        values = self.page.each("input[name=measure]", "it.value")
        now = self.page.evaluate("document.activeElement.value")
        self.press(RIGHT * ((values.index(measure) - values.index(now)) % len(values)))

    def choose_process(self, index):
        self.tab_to("#process")
        self.press(HOME + DOWN * index)

    def inspect_match(self, section):
        """Goes right until the cursor is above the match, and down from there."""
        self.tab_to(f"{section} .frames")
        while not self.page.find(f"{section} .match.cursor"):
            [(cursor_end, match_start)] = self.page.each(f"{section} .cursor rect", """[
                it.getBoundingClientRect().right,
                it.closest('svg').querySelector('.match rect').getBoundingClientRect().left]""")
            before = self.page.find(f"{section} g.cursor")
            self.press(RIGHT if cursor_end <= match_start + 0.1 else DOWN)
            assert self.page.find(f"{section} g.cursor") != before

    def zoom_to_match(self, section):
        self.inspect_match(section)
        self.press(ENTER)

    def leave_zoom(self, _section):
        self.press(ESCAPE)

    def pick_longest_pause(self, _fraction):
        self.activate("#timeline .charts")

    def select_tenths(self, first, last):
        self.tab_to("#timeline .charts")
        self.press(HOME + PAGE_DOWN * first)
        self.press(PAGE_DOWN * (last - first), shift=True)

    def clear_range(self):
        self.tab_to("#timeline .charts")
        self.press(ESCAPE)
