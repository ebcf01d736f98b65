"""A package registry on loopback, with one small package each for Python, Node, Cargo and Go."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "dep-1.0-py3-none-any.whl"


@contextmanager
def registry():
    """Gives its address, and a list of the archives that have been downloaded."""
    downloads = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = pages.get(self.path, b"")
            is_archive = self.path.endswith((".whl", ".tgz", "/download", ".zip"))
            downloads.extend([self.path] if is_archive else [])
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html" if "/simple/" in self.path else "application/octet-stream")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "max-age=3600")
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self):
            self.send_error(405)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        pages = {path: body if isinstance(body, bytes) else body.encode() for path, body in _pages(url).items()}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield url, downloads
        finally:
            server.shutdown()


def _pages(url):
    metadata = "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n"
    wheel = {
        "dep.py": "ANSWER = 42",
        "dep-1.0.dist-info/METADATA": metadata,
        "dep-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "dep-1.0.dist-info/RECORD": "",
    }
    pages = {f"/{WHEEL}": _zip(wheel), f"/{WHEEL}.metadata": metadata}
    digest = hashlib.sha256(pages[f"/{WHEEL}"]).hexdigest()
    pages["/simple/dep/"] = f'<a href="/{WHEEL}#sha256={digest}" data-core-metadata="true">{WHEEL}</a>'

    for name in ("dep", "other"):
        manifest = {"name": name, "version": "1.0.0"}
        archive = _tar({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 42"})
        version = manifest | {"dist": {"tarball": f"{url}/npm/{name}.tgz", "shasum": hashlib.sha1(archive).hexdigest()}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        listing["time"] = {"1.0.0": "2020-01-01T00:00:00.000Z", "modified": "2020-01-01T00:00:00.000Z"}
        pages |= {f"/npm/{name}.tgz": archive, f"/npm/{name}": json.dumps(listing)}

    manifest = '[package]\nname = "dep"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = _tar({"dep-1.0.0/Cargo.toml": manifest, "dep-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;"})
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    pages["/cargo/config.json"] = json.dumps({"dl": f"{url}/crates"})
    pages |= {"/cargo/3/d/dep": json.dumps(entry), "/crates/dep/1.0.0/download": crate}

    module, versions = "module example.test/dep\n", "/go/example.test/dep/@v"
    files = {"go.mod": module, "dep.go": "package dep\nconst Answer = 42\n"}
    return pages | {
        f"{versions}/list": "v1.0.0\n",
        f"{versions}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{versions}/v1.0.0.mod": module,
        f"{versions}/v1.0.0.zip": _zip({f"example.test/dep@v1.0.0/{name}": text for name, text in files.items()}),
    }


def _zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
