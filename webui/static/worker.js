// The service worker. It signs the requests that no script of ours makes: opening a page, an image, a download.
// A cookie would do that too, but would go to every port of this host. A worker belongs to one port.
addEventListener("install", () => skipWaiting());

addEventListener("fetch", (event) => {
  const { method, headers, url } = event.request;
  if (method !== "GET" || headers.has("authorization")) return;
  if (url.startsWith(`${origin}/`) && !url.startsWith(`${origin}/static/`)) event.respondWith(signedIfAsked(event.request));
});

/** Sends the key only when asked for it, since another program may have this port by now. */
async function signedIfAsked(request) {
  const response = await fetch(request);
  const key = response.headers.get("www-authenticate") === 'Bearer realm="multica-local"' && (await caches.match("/key"));
  if (!key) return response;
  const headers = new Headers(request.headers);
  headers.set("authorization", `Bearer ${await key.text()}`);
  return fetch(new Request(request, { headers, mode: "same-origin" }));
}
