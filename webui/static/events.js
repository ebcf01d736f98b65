// A browser allows six connections a host. So one tab, which holds a lock, reads the stream and tells the others.
import { $ } from "./dom.js";
import { refresh } from "./refresh.js";

const KINDS = `task task_updated messages issue issue_deleted comment inbox inbox_updated autopilot autopilot_run
  runtime limit lease looked config reset`.split(/\s+/);
const tabs = new BroadcastChannel("events");
let last = Number(document.body.dataset.lastEvent);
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

function lead() {
  leading = true;
  const stream = new EventSource(`/api/events?brief=true&after=${last}`);
  stream.onopen = () => share({ type: "connection", online: true, id: last });
  stream.onerror = () => {
    stream.close(); // it would give up for good after an answer that is no stream
    if (!leaving) share({ type: "connection", online: false, id: last });
    leaving = false;
    setTimeout(lead, 1000);
  };
  for (const kind of KINDS) {
    stream.addEventListener(kind, (event) => share({ ...JSON.parse(event.data), id: Number(event.lastEventId) }));
  }
}

const greet = () => tabs.postMessage({ type: "connection", online: $("#offline").hidden, id: last });

function share(event) {
  tabs.postMessage(event);
  take(event);
}

function take(event) {
  if (event.type === "connection") {
    const missed = event.id > last || !$("#offline").hidden;
    $("#offline").hidden = event.online;
    if (event.online && missed) refresh();
  } else if (event.type === "messages") {
    if ($("[data-shows-activity]")) refresh.soon();
  } else {
    refresh();
  }
  last = event.type === "connection" ? Math.max(last, event.id) : event.id;
  document.dispatchEvent(new CustomEvent("news", { detail: { ...event, leading } }));
}
