"""Real Chromium, and Perfetto's own trace processor running in it."""

import json
import shutil
from contextlib import contextmanager

import pytest
from harness import DEADLINE, ROOT

LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="module", name="browser")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("needs chromium; run: scripts/setup test")
    with playwright.sync_playwright() as driver:
        # No name resolves, so the browser can reach only a server that is named by its address.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=program, args=[rules, "--no-proxy-server"])
        yield browser
        browser.close()


@contextmanager
def visit(browser, url, scheme="light"):
    """A page that must log no error, and ask for nothing outside its own address."""
    page = browser.new_page(viewport=LAPTOP, color_scheme=scheme)
    page.set_default_timeout(DEADLINE * 1000 / 3)
    home = url.partition("#")[0]
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
    page.goto(url)
    try:
        yield page
        assert page.locator("img").count() == 0
    finally:
        page.close()
        assert faults == []


# The engine is a worker that answers each message with one or more.
TALK = """async (request) => {
  if (!window.port) {
    const channel = new MessageChannel();
    const worker = new Worker("engine_bundle.js");
    worker.postMessage(channel.port1, [channel.port1]);
    window.port = channel.port2;
  }
  const bytes = new Uint8Array(await (await fetch("request")).arrayBuffer());
  window.replies = [];
  port.onmessage = (event) => replies.push(...event.data);
  port.postMessage(bytes);
}"""


class TraceProcessor:
    def __init__(self, browser, trace):
        protos = pytest.importorskip("perfetto.trace_processor.protos")
        self.protos = protos.ProtoFactory(protos.PlatformDelegate())
        engines = list(ROOT.glob("build/deps/perfetto/**/engine_bundle.js"))
        if not engines:
            pytest.skip("needs Perfetto's trace processor; run: scripts/setup test")
        self.folder = engines[0].parent
        self.sent = 0
        self.page = browser.new_page()
        self.page.context.route("**/*", self.serve)
        self.page.goto("http://127.0.0.1/")
        self.call(request="TPM_APPEND_TRACE_DATA", append_trace_data=trace.read_bytes())
        self.call(request="TPM_FINALIZE_TRACE_DATA")

    def serve(self, route):
        name = route.request.url.rpartition("/")[2]
        if name in ("", "request"):
            route.fulfill(body=self.request if name else "", content_type="text/html")
        else:
            route.fulfill(path=self.folder / name)

    def call(self, **fields):
        stream = self.protos.TraceProcessorRpcStream
        self.request = stream(msg=[{"seq": self.sent, **fields}]).SerializeToString()
        self.sent += 1
        self.page.evaluate(TALK)
        replies = self.page.wait_for_function("replies.length && replies", timeout=DEADLINE * 1000)
        (reply,) = stream.FromString(bytes(replies.json_value())).msg
        assert not (reply.fatal_error or reply.append_result.error or reply.query_result.error)
        return reply

    def rows(self, columns, rest):
        sql = (
            f"SELECT json_group_array(json(row)) FROM (SELECT json_array({columns}) AS row {rest})"
        )
        reply = self.call(request="TPM_QUERY_STREAMING", query_args={"sql_query": sql})
        text = reply.query_result.batch[0].string_cells.rstrip("\0")
        return [tuple(row) for row in json.loads(text)]
