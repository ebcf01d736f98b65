// A page is kept current by fetching it again and changing only what differs, which keeps scroll, focus and typing.
import { fetchPage } from "./api.js";
import { $, $$, coalesced } from "./dom.js";

export const refresh = coalesced(async () => {
  if (!document.hidden && !$(".dragged")) await redraw();
}, 100);
refresh.soon = coalesced(refresh, 1000);
addEventListener("focus", refresh);
document.addEventListener("visibilitychange", refresh);

export async function redraw(despiteEditsIn) {
  const fresh = await fetchPage(location.href);
  if (!$("#content", fresh)) return;
  const focused = document.activeElement;
  const place = focused.closest("[id]")?.id;
  document.title = fresh.title;
  morphChildren(document.body, fresh.body, despiteEditsIn);
  if (!focused.isConnected && place) $("[data-item]", document.getElementById(place) ?? focused)?.focus();
  document.dispatchEvent(new Event("rendered"));
}

// A button must never turn into another's under the pointer, so what a form does is part of its identity.
const keyOf = (node) => [node.nodeName, ...["id", "data-api", "data-body"].map((name) => node.getAttribute?.(name))].join();
const isTheUsers = (name) => ["open", "aria-pressed"].includes(name);

function morphChildren(parent, fresh, despite) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) if (!node.hasAttribute?.("data-added")) node.remove();
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    while (next?.hasAttribute?.("data-added")) next = next.nextSibling;
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) morph(old, node, despite);
  }
}

function morph(old, fresh, despite) {
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue === fresh.nodeValue || (old.nodeValue = fresh.nodeValue));
  if (old.isEqualNode(fresh) || (old.hasAttribute("data-edited") && old !== despite)) return;
  const kept = old.hasAttribute("data-keep") && fresh.hasAttribute("data-keep");
  if (kept && old.dataset.since === fresh.dataset.since) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isTheUsers(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isTheUsers(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh, despite);
  if (old === despite) old.toggleAttribute("data-edited", true);
  else if (old.matches("form")) old.reset(); // or a control would go on showing what was last chosen in it
}

const loaded = new WeakSet();
document.addEventListener("rendered", async () => {
  for (const holder of $$("[data-load]").filter((each) => !loaded.has(each))) {
    loaded.add(holder);
    const parts = await fetchPage(holder.dataset.load).catch(() => loaded.delete(holder));
    const refusal = parts.body && $("#content .empty, .bare .empty", parts);
    if (refusal) $("[data-keep]", holder)?.replaceChildren(refusal);
    else if (holder.isConnected) for (const part of [...(parts.body?.children ?? [])]) document.getElementById(part.id)?.replaceWith(part);
    if (parts.body) document.dispatchEvent(new Event("rendered"));
  }
});
