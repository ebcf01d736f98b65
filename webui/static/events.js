// A browser allows six connections a host. So one tab, which holds a lock, reads the stream and tells the others.
import { $ } from "./dom.js";
import { refresh } from "./refresh.js";

const KINDS = `task task_updated messages issue issue_deleted comment inbox inbox_updated autopilot autopilot_run
  runtime limit config reset`.split(/\s+/);
const tabs = new BroadcastChannel("events");
let last = Number(document.body.dataset.lastEvent);
let leading = false;

export function connect() {
  tabs.onmessage = ({ data }) => (data.type === "joined" ? leading && greet() : take(data));
  tabs.postMessage({ type: "joined" });
  navigator.locks.request("events", () => new Promise(lead));
}

function lead() {
  leading = true;
  const stream = new EventSource(`/api/events?brief=true&after=${last}`);
  stream.onopen = () => share({ type: "connection", online: true, id: last });
  stream.onerror = () => {
    stream.close(); // it would give up for good after an answer that is no stream
    share({ type: "connection", online: false, id: last });
    setTimeout(lead, 1000);
  };
  addEventListener("beforeunload", () => (stream.onerror = () => (stream.close(), setTimeout(lead, 1000))));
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
