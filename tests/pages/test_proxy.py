"""A phone's browser, through a real nginx with TLS on loopback. Its settings are those of docs/pages.md."""

import re
import shutil
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect

from multica_local.process.ports import free_port
from tests.pages.browser_helpers import chromium, confirm, press, signed_in

HOST = "laptop.example.test"
DOCUMENTED = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/pages.md").read_text(), re.S)[1]
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
LOCATIONS = {
    "documented": DOCUMENTED,
    "plain": DOCUMENTED,
    "bare": "location / { proxy_pass http://127.0.0.1:7717; }",  # it rewrites Host, and adds nothing
}
SETTINGS = """daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {{}}
http {{ access_log off; ssl_certificate cert.pem; ssl_certificate_key key.pem; {folders} {servers} }}"""
PHONE = {
    "viewport": {"width": 390, "height": 760},
    "user_agent": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36",
}

pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("zbarimg")), reason="It needs `apt-get install nginx-light zbar-tools`."
)


@pytest.fixture(scope="module")
def browser():
    with chromium(f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--ignore-certificate-errors") as browser:
        yield browser


@pytest.fixture
def proxy(server, puppets, tmp_path):
    """Gives the port of each of nginx's servers."""
    request = (
        f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={HOST} -keyout key.pem -out cert.pem"
    )
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    ports = {name: free_port() for name in LOCATIONS}
    servers = (
        f"server {{ listen 127.0.0.1:{ports[name]} {'ssl' * (name != 'plain')}; {block} }}"
        for name, block in LOCATIONS.items()
    )
    folders = (f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    text = SETTINGS.format(folders=" ".join(folders), servers=" ".join(servers))
    (tmp_path / "nginx.conf").write_text(text.replace("http://127.0.0.1:7717", server.url))
    server.configure(agents={"a": puppets.agent()}, server={"hosts": [f"{HOST}:{port}" for port in ports.values()]})
    argv = [NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as nginx:
        try:
            assert "[notice]" in nginx.stderr.readline()  # the first comes once it listens
            yield ports
        finally:
            nginx.terminate()


def scanned(image):
    return subprocess.check_output(["zbarimg", "--quiet", "--raw", "--nodbus", image], text=True).strip()


def picture_of(printed, path):
    """Draws a terminal's half blocks as a bitmap."""
    lines = [line for line in printed.splitlines() if not line.startswith("https:")]
    rows = [
        [int(cell in dark) for cell in line for _ in range(4)] for line in lines for dark in ["▀█"] * 4 + ["▄█"] * 4
    ]
    path.write_text(f"P1 {len(rows[0])} {len(rows)}\n" + "\n".join(" ".join(map(str, row)) for row in rows) + "\n")
    return path


def test_a_phone_scans_a_code_works_and_is_signed_out_alone(server, proxy, browser, visit, puppets, tmp_path):
    issue = server.create(title="Asked at night")
    printed = server.cli("open", "--qr", issue).stdout
    link = scanned(picture_of(printed, tmp_path / "code.pbm"))
    assert link == printed.splitlines()[-1]
    desk = visit(server)
    desk.goto("/sign-ins")
    press(desk, f"Sign a phone in at {HOST}:{proxy['documented']}")
    desk.get_by_role("img", name="QR code").screenshot(path=tmp_path / "code.png")
    tablet = signed_in(browser, scanned(tmp_path / "code.png"))
    expect(desk.get_by_role("img", name="QR code")).to_be_hidden()

    with tablet.context, browser.new_context(**PHONE) as context:
        phone = context.new_page()
        phone.goto(link)
        expect(phone.get_by_role("heading", level=1)).to_have_text("Asked at night")
        run = puppets.next()
        server.call("POST", f"issues/{issue}/ask", {"question": "Which?", "options": ["This", "That"]}, run.token)
        run.complete()
        expect(phone.get_by_role("button", name="That")).to_be_visible()  # it came through the event stream
        url = server.until(lambda: server.get("inbox")["items"])[0]["url"]
        assert (url, phone.goto(url).status) == (f"https://{HOST}:{proxy['documented']}/issues/{issue}", 200)
        press(phone, "That")
        assert "That" in puppets.next().prompt

        press(desk.get_by_role("listitem").filter(has_text="Chrome on Android"), "Revoke")
        confirm(desk, "Revoke")
        expect(phone.locator("#signed-out")).to_contain_text("revoked", use_inner_text=True)
        expect(phone.locator("#signed-out")).to_be_visible()
        assert phone.reload().status == 401
        expect(phone.get_by_role("main")).to_contain_text("open --qr")
        tablet.goto("/sign-ins")
        expect(tablet.locator("#content li")).to_have_text([re.compile("This one")])
        expect(tablet.get_by_role("button", name="Sign a phone in")).to_have_count(0)
        for page in (phone, tablet):
            page.goto("about:blank")


def test_the_token_opens_nothing_through_the_proxy_however_that_is_set_up(server, proxy, tmp_path):
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    trust.check_hostname = False

    def status(name, path="/api/issues", **headers):
        port = proxy[name]
        opened = (
            HTTPConnection("127.0.0.1", port) if name == "plain" else HTTPSConnection("127.0.0.1", port, context=trust)
        )
        with closing(opened):
            token = {"Authorization": f"Bearer {server.home.token.read_text()}"}
            opened.request("GET", path, headers={"Host": f"{HOST}:{port}", **token, **headers})
            return opened.getresponse().status

    assert [status(name) for name in LOCATIONS] == [401, 403, 403]
    assert [status(name, Host="localhost") for name in LOCATIONS] == [403] * 3
    link = server.post("sign-in-links", host=f"{HOST}:{proxy['plain']}")["url"]
    assert status("plain", link[link.index("/sign-in") :], **{"X-Forwarded-Proto": "https"}) == 403
    assert server.get("sign-ins") == []
