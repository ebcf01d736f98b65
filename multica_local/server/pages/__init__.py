"""The web pages. Each reads through the API's own functions, and its forms call the API.

A page is a function under `@route` in a module listed below. It returns `rendering.page(call, NAME, ...)`, which
renders webui/templates/NAME.html. That extends frame.html, and fills the blocks `title` and `content`. `places` in
frame.html puts it in the menu, with an icon from icons.svg. List its path in `EVERYWHERE` of
tests/pages/sample_data.py, which checks its accessibility, and in tests/bench/timed_calls.py.

On an event, a page fetches itself again and changes only the nodes that differ, so each page has one renderer.
"""

from multica_local.server.pages import (
    assets,
    autopilots,
    candidates,
    chats,
    diff_parts,
    diffs,
    evals,
    inbox,
    issues,
    queue,
    review_flow,
    settings,
    signin,
    tasks,
    usage,
)

route = [
    endpoint
    for module in (
        issues,
        tasks,
        queue,
        diffs,
        diff_parts,
        review_flow,
        candidates,
        chats,
        inbox,
        autopilots,
        usage,
        evals,
        settings,
        signin,
        assets,
    )
    for endpoint in module.route
]
