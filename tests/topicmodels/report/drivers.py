"""One interface to Chromium and Firefox, for the tests that run in both."""


class Driver:
    def wait_for_rendering(self):
        self.evaluate(
            "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame); }"
        )

    def get_texts(self, selector):
        script = "(s) => [...document.querySelectorAll(s)].map((node) => node.textContent)"
        return self.evaluate(script, selector)

    def wait_for_results(self):
        self.evaluate(
            """async () => {
                const results = document.querySelector("#results");
                while (results.ariaBusy === "true") await new Promise((r) => setTimeout(r, 5));
            }"""
        )

    def search(self, query):
        """Enter `query`, and return the heading of the results."""
        self.evaluate(
            """(query) => {
                const input = document.querySelector("#search");
                input.value = query;
                input.dispatchEvent(new Event("input"));
                input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
            }""",
            query,
        )
        self.wait_for_results()
        return self.get_texts("#found")[0]


class ChromiumDriver(Driver):
    def __init__(self, page):
        self._page = page

    def open(self, url):
        self._page.goto("about:blank")
        self._page.goto(url)
        self.wait_for_rendering()

    def reload(self):
        self._page.reload()
        self.wait_for_rendering()

    def go_back(self):
        self._page.go_back()
        self.wait_for_rendering()

    def evaluate(self, function, argument=None):
        return self._page.evaluate(function, argument)

    def press_key(self, key):
        self._page.keyboard.press(key)


class FirefoxDriver(Driver):
    def __init__(self, client):
        self._client = client

    def open(self, url):
        self._client.navigate("about:blank")
        self._client.navigate(url)
        self.wait_for_rendering()

    def reload(self):
        self._client.refresh()
        self.wait_for_rendering()

    def go_back(self):
        self._client.go_back()
        self.wait_for_rendering()

    def evaluate(self, function, argument=None):
        return self._client.execute_script(f"return ({function})(arguments[0])", [argument])

    def press_key(self, key):
        from marionette_driver.keys import Keys

        code = key if len(key) == 1 else getattr(Keys, key.upper())
        self._client.actions.sequence("key", "keyboard").send_keys(code).perform()
