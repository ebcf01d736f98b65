import re
from urllib.request import ProxyHandler, Request, build_opener


def check_pages(server):
    """The first page, a page with Markdown and highlighted code, and every file that they load."""

    def fetch(path):
        headers = {"Authorization": f"Bearer {server.home.token.read_text()}", "Accept": "text/html"}
        with build_opener(ProxyHandler({})).open(Request(server.url + path, headers=headers)) as response:
            return response.read().decode()

    issue = server.create(None, title="Shown on a page", description="**Bold** words\n\n```rust\nfn main() {}\n```")
    first, detail = fetch("/"), fetch(f"/issues/{issue}")
    assert ("Shown on a page" in first, "<strong>Bold</strong>" in detail) == (True, True)
    assets = set(re.findall(r'"(/static/[^"]+)"', first + detail))
    assert assets
    assert all(map(fetch, assets))
