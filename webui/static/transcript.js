// Holds a window on a transcript of any length. It grows as the reader nears an edge, and follows the end.
import { fetchPage } from "./api.js";
import { $, $$, coalesced, on, onRender } from "./dom.js";

const MOST = 600;
const NEAR = 600;
const views = new WeakMap();

class View {
  constructor(box) {
    this.box = box;
    this.list = $("ol", box);
    this.following = true;
    this.stale = true; // lines may have come since the page was made
    this.update = coalesced(() => this.step(), 30);
    this.take(this.list.cloneNode(true), "replaceChildren");
    box.addEventListener("scroll", () => {
      const moved = box.scrollTop !== this.placedAt;
      if (moved) this.following = this.below < 20 && (this.following || this.last === this.total);
      if (this.following) $("#newer")?.toggleAttribute("hidden", true);
      this.update();
    });
  }

  get below() {
    return this.box.scrollHeight - this.box.scrollTop - this.box.clientHeight;
  }

  async step() {
    const { jump } = this;
    const more = this.stale || this.last < this.total;
    this.jump = null;
    if (jump) {
      this.following = jump === "end";
      $("#newer").hidden = true;
      await this.load(jump === "end" ? "" : "after=0", "replaceChildren");
    } else if (this.following && this.total - this.last > MOST) {
      await this.load("", "replaceChildren");
    } else if (more && (this.following || this.below < NEAR)) {
      this.stale = false;
      await this.load(`after=${this.last}`, "append");
    } else if (this.first > 1 && this.box.scrollTop < NEAR && (!this.following || this.box.scrollTop === 0)) {
      await this.load(`before=${this.first}`, "prepend");
    } else return;
    this.update();
  }

  async load(query, how) {
    const list = $("ol[data-total]", await fetchPage(`/tasks/${this.box.dataset.task}/transcript?${query}`));
    if (how !== "replaceChildren" || !this.jump) this.take(list, how);
  }

  take(fresh, how) {
    const shown = $$(":scope > :not([hidden])", this.list);
    const anchor = { prepend: shown[1] ?? shown[0], append: shown.at(-1) }[how];
    const before = anchor?.offsetTop;
    const rows = [...fresh.children];
    this.total = Number(fresh.dataset.total);
    if ($("[data-transcript=unfold]")?.ariaPressed === "true") for (const fold of $$("details", fresh)) fold.open = true;
    this.list[how](...rows);
    while (this.list.childElementCount > MOST) this.list[how === "prepend" ? "lastChild" : "firstChild"].remove();
    joinResults(this.list);
    this.first = Number(this.list.firstChild?.dataset.seq ?? 1);
    this.last = Number(this.list.lastChild?.dataset.seq ?? 0);
    if (this.following) this.box.scrollTop = this.box.scrollHeight;
    else this.box.scrollTop = anchor ? this.box.scrollTop + anchor.offsetTop - before : 0;
    this.placedAt = this.box.scrollTop;
  }
}

/** A result is shown under its call, for as long as that is in the window. */
function joinResults(list) {
  const calls = new Map();
  for (const row of list.children) {
    if (row.className === "tool_use") calls.set(row.dataset.call, row);
    if (row.className !== "tool_result") continue;
    const call = calls.get(row.dataset.call);
    calls.delete(row.dataset.call);
    row.hidden = Boolean(call);
    if (!call || call.dataset.answered) continue;
    $("details", call).append(...$$("details > :not(summary)", row).map((part) => part.cloneNode(true)));
    $("summary code", call).after(...$$(".failed", row).map((mark) => mark.cloneNode(true)));
    call.dataset.answered = true;
  }
}

function viewOf(box) {
  if (!views.has(box)) views.set(box, new View(box));
  return views.get(box);
}

function lookAgain(box) {
  viewOf(box).stale = true;
  viewOf(box).update();
}

function jumpTo(end) {
  const view = viewOf($(".transcript"));
  view.jump = end;
  view.update();
}

onRender(() => $$(".transcript").forEach(lookAgain));
document.addEventListener("server-event", ({ detail: { type, task_id } }) => {
  const box = type === "messages" && !document.hidden && document.getElementById(`transcript-${task_id}`);
  if (!box) return;
  lookAgain(box);
  if (!viewOf(box).following) $("#newer")?.removeAttribute("hidden");
});

on("click", ".principal .transcript details:not([open]) summary", (fold) => (viewOf(fold.closest(".transcript")).following = false));
on("keydown", ".principal .transcript", (_, event) => {
  if (event.key !== "Home" && event.key !== "End") return;
  event.preventDefault();
  jumpTo(event.key === "End" ? "end" : "start");
});
on("click", "[data-transcript]", (button) => {
  if (button.dataset.transcript !== "unfold") return jumpTo(button.dataset.transcript);
  button.ariaPressed = button.ariaPressed !== "true";
  for (const fold of $$(".transcript details")) fold.open = button.ariaPressed === "true";
});
