// Stores a sign-in link's key. On a refusal, it signs in again with the stored key, if that is still good.
import { api } from "./api.js";
import { $, tellZone } from "./dom.js";

async function startWorker() {
  try {
    const cache = await caches.open("sign-in"); // a worker cannot read localStorage
    await cache.put("/key", new Response(localStorage.getItem("key")));
    await navigator.serviceWorker.register(new URL("worker.js", import.meta.url), { scope: "/" });
    return await navigator.serviceWorker.ready;
  } catch {
    $("#no-worker").hidden = false;
  }
}

const { key, to } = document.body.dataset;
tellZone();
if (key) {
  localStorage.setItem("key", key);
  if (await startWorker()) location.replace(to);
} else if (localStorage.getItem("key") && Date.now() - Number(sessionStorage.getItem("signed-in-again")) > 2000) {
  // A forced reload goes past the worker, and a browser that signed in to 0.1.0 has none. The pause prevents a loop.
  const accepted = await api("GET /api/inbox?limit=1").catch(() => false);
  if (accepted && (await startWorker())) {
    sessionStorage.setItem("signed-in-again", Date.now());
    location.reload();
  }
}
