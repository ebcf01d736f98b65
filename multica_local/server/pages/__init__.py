"""The web pages. Each reads through the API's own functions, and its forms call the API."""

from multica_local.server.pages import (
    assets,
    autopilots,
    chats,
    diffs,
    inbox,
    issues,
    queue,
    settings,
    signin,
    tasks,
    usage,
)

route = [
    endpoint
    for module in (issues, tasks, queue, diffs, chats, inbox, autopilots, usage, settings, signin, assets)
    for endpoint in module.route
]
