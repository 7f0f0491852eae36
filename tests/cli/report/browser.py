#!/usr/bin/env python3
"""Opens a page in headless Chromium, and prints as JSON what it shows in each of three views.

usage: browser.py PAGE [SCREENSHOT_PREFIX]
"""

import base64
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

VIEWS = {"light": (900, "light"), "dark": (900, "dark"), "phone": (360, "light")}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]

# The page's policy does not bind the debugger.
SURVEY = """(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const isDrawn = shape => box(shape).width > 1 && box(shape).height > 1;
  const width = document.documentElement.clientWidth;
  all("details").forEach(details => details.open = true);
  return {
    title: document.title,
    text: document.body.innerText,
    facts: Object.fromEntries(all("dt").map(dt => [dt.innerText, dt.nextElementSibling.innerText])),
    elements: [...new Set(all("*").map(element => element.localName))],
    shapes: Object.fromEntries(all("section").map(section =>
      [section.id, all("polyline, circle, path", section).filter(isDrawn).length])),
    regions: all(".region").map(label => label.innerText),
    shaded: box(document.querySelector("#slowdown rect.unknown")).toJSON(),
    recorded: box(document.querySelector("#slowdown circle.second")).toJSON(),
    paper: getComputedStyle(document.body).backgroundColor,
    clipped: all("body *").filter(e => box(e).left < 0 || box(e).right > width).length,
    smallest_text: Math.min(...all("text").filter(isDrawn).map(text => box(text).height)),
  };
})()"""


class Browser:
    def __init__(self, process):
        self.process = process
        self.session = {}
        self.events = []
        self.unread = b""

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            if not more:
                sys.exit("Chromium has ended")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        if "error" in reply or "exceptionDetails" in reply["result"]:
            sys.exit(f"{method}: {reply}")
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True
        )
        return reply["result"]["value"]

    def open(self, url):
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        load = ("load", self.call("Page.navigate", url=url)["loaderId"])
        while load not in [
            (event["name"], event["loaderId"])
            for event in self.seen("Page.lifecycleEvent")
        ]:
            self.receive()

    def view(self, width, scheme):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=width < 600,
        )
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])
        return self.evaluate(SURVEY)


@contextlib.contextmanager
def chromium():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # It takes commands on descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        command += [*FLAGS, f"--user-data-dir={profile}"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process:
            yield Browser(process)


def main(page, screenshots=None):
    found = {}
    with chromium() as browser:
        browser.open(Path(page).resolve().as_uri())
        for name, (width, scheme) in VIEWS.items():
            found[name] = browser.view(width, scheme)
            if screenshots:
                shot = browser.call(
                    "Page.captureScreenshot", captureBeyondViewport=True
                )
                image = base64.b64decode(shot["data"])
                Path(f"{screenshots}-{name}.png").write_bytes(image)
        found["complaints"] = browser.seen("Log.entryAdded")
        found["requests"] = len(browser.seen("Network.requestWillBeSent"))
        found["runs_scripts"] = browser.evaluate(
            """document.head.append(Object.assign(document.createElement("script"),
               {text: "window.ran = true"})), "ran" in window"""
        )
        browser.session = {}
        browser.call("Browser.close")
    json.dump(found, sys.stdout)


main(*sys.argv[1:])
