"""The pages, as Chromium meets them."""

import time
from statistics import median

from multica_local.server.pages.assets import WEBUI
from tests.pages.browser_helpers import chromium, signed_in

WATCH = """() => {
    window.delays = []; window.frames_ = [];
    new MutationObserver(() => {
        const stamp = +document.querySelector(".transcript li:last-child").textContent;
        if (stamp > 1e18) delays.push(Date.now() - stamp / 1e6);
    }).observe(document.querySelector(".transcript ol"), {childList: true});
    const frame = (at) => { frames_.push(at); requestAnimationFrame(frame); };
    requestAnimationFrame(frame);
}"""


def transcript(ours):
    gate = ours.folder / "gate"
    ticks = f"while [ ! -e {gate} ]; do sleep 0.1; done; for i in $(seq 200); do sleep 0.02; date +%s%N; done"
    yield "Styles, scripts and icons, KB", sum(path.stat().st_size for path in (WEBUI / "static").iterdir()) / 1000
    with chromium() as browser:
        page = signed_in(browser, ours.call("POST", "/api/sign-in-links")["url"])
        for task, length in enumerate((5_000, 50_000), 1):
            ours.configure(printer=["sh", "-c", f"seq --format='line %.0f' {length}; {ticks}"])
            ours.submit("printer")
            while not ours.call("GET", f"/api/tasks/T-{task}/messages?since={length - 1}"):
                time.sleep(0.1)
            samples = []
            for _ in range(7):
                began = time.perf_counter()
                page.goto(f"/tasks/T-{task}")
                page.get_by_text(f"line {length}", exact=True).wait_for()
                samples.append(time.perf_counter() - began)
            yield f"A transcript of {length:,} messages opens, median ms", median(samples) * 1000
        page.evaluate(WATCH)
        gate.touch()
        page.locator("#task-status", has_text="Completed").wait_for()
        delays, frames = page.evaluate("[delays, frames_]")
    yield "  a new line is on the page, median ms", median(delays)
    yield "  frames a second, while it follows 45 lines a second", (len(frames) - 1) / (frames[-1] - frames[0]) * 1000
