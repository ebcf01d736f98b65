import { api } from "./api.js";
import { $, on, onRender } from "./dom.js";

const permission = () => globalThis.Notification?.permission;
const offer = () => $("#notify")?.toggleAttribute("hidden", permission() !== "default");

onRender(offer);
on("click", "#notify", () => Notification.requestPermission().then(offer));
on("click", "[data-unread]", (link) => {
  api("POST /api/inbox/read", { ids: [Number(link.dataset.unread)] }).catch(() => {});
});

document.addEventListener("server-event", async ({ detail: event }) => {
  if (event.type !== "inbox" || !event.leading || permission() !== "granted") return;
  const item = await api(`GET /api/inbox/items/${event.inbox_id}`).catch(() => null);
  if (!item || item.archived) return;
  const shown = new Notification(item.title, { body: item.body.slice(0, 200), tag: `inbox-${item.id}` });
  shown.onclick = () => window.open("/inbox");
});
