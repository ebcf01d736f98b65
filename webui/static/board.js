import { api } from "./api.js";
import { $, $$, on, toast } from "./dom.js";
import { refresh } from "./refresh.js";

export async function move(card, column) {
  if (!column || column.contains(card)) return;
  const focused = card.contains(document.activeElement) && document.activeElement;
  $("ul", column).prepend(card);
  column.classList.remove("vacant");
  if (focused) focused.focus();
  if (["done", "cancelled"].includes(column.dataset.status) && $(".status.running", card)) {
    toast(`The run of ${card.dataset.issue} goes on. You can stop it in the queue.`);
  }
  await api(`PUT /api/issues/${card.dataset.issue}`, { status: column.dataset.status }).catch((error) => toast(error.message));
  refresh();
}

const aimAt = (target) => $$(".column").forEach((column) => column.classList.toggle("target", column === target));

on("dragstart", ".card", (card, event) => {
  event.dataTransfer.setData("text/plain", card.dataset.issue);
  card.classList.add("dragged");
});
on("dragover", ".column", (column, event) => {
  if (!$(".dragged")) return;
  event.preventDefault();
  aimAt(column);
});
on("drop", ".column", (column, event) => {
  const card = $(".dragged");
  event.preventDefault();
  card?.classList.remove("dragged");
  aimAt(null);
  if (card) move(card, column);
});
on("dragend", ".dragged", (card) => {
  card.classList.remove("dragged");
  aimAt(null);
  refresh();
});
