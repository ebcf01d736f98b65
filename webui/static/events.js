// A browser allows six connections a host. So one tab, which holds a lock, reads the stream and tells the others.
import { readEvents, signed } from "./api.js";
import { $ } from "./dom.js";
import { refresh } from "./refresh.js";

const tabs = new BroadcastChannel("events");
let last = Number(document.body.dataset.lastEvent);
let trouble = null; // the id of the notice that says why no events come
let leading = false;
let leaving = false; // Firefox breaks the stream as a page is left
addEventListener("beforeunload", () => (leaving = true));

export function connect() {
  tabs.onmessage = ({ data }) => {
    if (data.type !== "joined") take(data);
    else if (leading) greet();
  };
  tabs.postMessage({ type: "joined" });
  navigator.locks.request("events", () => new Promise(lead));
}

async function lead() {
  leading = true;
  const response = await fetch(`/api/events?brief=true&after=${last}`, { headers: signed() }).catch(() => null);
  if (response?.ok) {
    share({ type: "connection", trouble: null, id: last });
    await readEvents(response.body, share).catch(() => {});
  }
  if (!leaving) share({ type: "connection", trouble: response?.status === 401 ? "signed-out" : "offline", id: last });
  leaving = false;
  setTimeout(lead, 1000);
}

const greet = () => tabs.postMessage({ type: "connection", trouble, id: last });

function share(event) {
  tabs.postMessage(event);
  take(event);
}

function take(event) {
  if (event.type === "connection") {
    const missed = event.id > last || trouble;
    trouble = event.trouble;
    for (const id of ["offline", "signed-out"]) $(`#${id}`).hidden = id !== trouble;
    if (!trouble && missed) refresh();
  } else if (event.type === "messages") {
    if ($("[data-shows-activity]")) refresh.soon();
  } else if (event.type === "dev") {
    if ($(".dev")) refresh();
  } else {
    refresh();
  }
  last = event.type === "connection" ? Math.max(last, event.id) : event.id;
  document.dispatchEvent(new CustomEvent("server-event", { detail: { ...event, leading } }));
}
