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
      this.update();
    });
  }

  get below() {
    return this.box.scrollHeight - this.box.scrollTop - this.box.clientHeight;
  }

  async step() {
    const [{ jump, stale }, more] = [this, this.stale || this.last < this.total];
    this.jump = null;
    if (jump) {
      this.following = jump === "end";
      await this.load(jump === "end" ? "" : "after=0", "replaceChildren");
    } else if (this.following && this.total - this.last > MOST) {
      await this.load("", "replaceChildren");
    } else if (more && (this.following || this.below < NEAR)) {
      this.stale = false;
      await this.load(`after=${this.last}`, "append").catch((error) => {
        this.stale ||= stale;
        throw error;
      });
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
    const anchor = how === "prepend" ? this.list.firstChild : how === "append" && this.list.lastChild;
    const before = anchor && anchor.offsetTop;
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

/** A result moves under its call. Its own row stays, empty, to mark its place. */
function joinResults(list) {
  const calls = new Map();
  for (const row of list.children) {
    if (row.className === "tool_use") calls.set(row.dataset.call, row);
    const call = row.className === "tool_result" && row.firstChild && calls.get(row.dataset.call);
    if (!call) continue;
    if (!call.dataset.answered) $("details", call).append(...$$("details > :not(summary)", row));
    call.dataset.answered = true;
    row.replaceChildren();
  }
}

const current = () => $$(".transcript").map((box) => views.get(box) ?? views.set(box, new View(box)).get(box));

function lookAgain(wanted) {
  for (const view of current().filter(wanted)) (view.stale = true), view.update();
}

onRender(() => lookAgain(() => true));
document.addEventListener("news", ({ detail: { type, task_id } }) => {
  if (type === "messages" && !document.hidden) lookAgain((view) => view.box.dataset.task === task_id);
});

on("click", "[data-transcript]", (button) => {
  const [view] = current();
  if (button.dataset.transcript !== "unfold") return (view.jump = button.dataset.transcript), view.update();
  button.ariaPressed = button.ariaPressed !== "true";
  for (const fold of $$("details", view.list)) fold.open = button.ariaPressed === "true";
});
