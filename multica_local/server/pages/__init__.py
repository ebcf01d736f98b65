"""The web pages. Each reads through the API's own functions, and its forms call the API.

A page is a function under `@route` in a module named below, and a template in webui/templates that extends frame.html.
`places` in frame.html puts it in the menu. List its path in `EVERYWHERE` of tests/pages/sample_data.py, which checks
its accessibility, and in tests/bench/timed_calls.py.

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
