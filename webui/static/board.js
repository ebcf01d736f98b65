// A card is carried by keys or by the pointer. Only Enter or a drop saves it, so the columns that it passes start nothing.
import { $, $$, on, toast } from "./dom.js";
import { inWords, previewChange, saveChange } from "./effects.js";
import { refresh } from "./refresh.js";

const unsaved = new Map(); // the status under which each carried card is shown, until it is saved
let carried = null; // the id of the card that the keys hold
let announced = null;
let savedSinceFetch = false;

const cardOf = (id) => $(`#card-${id}`);
const nameOf = (status) => $(`#column-${status}`).getAttribute("aria-label");

function place(card, status) {
  const column = $(`#column-${status}`, card.ownerDocument);
  const focused = card.contains(document.activeElement) && document.activeElement;
  if (!column.contains(card)) $("ul", column).prepend(card);
  column.classList.remove("vacant");
  card.classList.toggle("carried", card.dataset.issue === carried);
  if (!focused) return;
  focused.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** Says what saving the card there would do. With no status, it says nothing. */
async function announce(id, status, how) {
  const mine = (announced = {});
  $("#moving").textContent = status ? `${id} to ${nameOf(status)}. ${how}` : "";
  const preview = status && (await previewChange(id, { status }).catch(() => null));
  if (preview && announced === mine) $("#moving").textContent = `${id} to ${nameOf(status)}: ${inWords(preview)} ${how}`;
}

export function carry(card, column) {
  if (!column) return;
  const { status } = column.dataset;
  carried = card.dataset.issue;
  if (status === card.dataset.saved) return putBack();
  unsaved.set(carried, status);
  place(card, status);
  announce(carried, status, "Enter saves, Escape puts it back.");
}

function putBack() {
  const card = cardOf(carried);
  unsaved.delete(carried);
  carried = null;
  if (card) place(card, card.dataset.saved);
  announce();
  refresh();
}

async function save(card, status) {
  const id = card.dataset.issue;
  carried = null;
  card.dataset.saved = status;
  unsaved.set(id, status);
  place(card, status);
  announce();
  await saveChange(id, { status }).then(
    ({ summary }) => toast(`Moved ${id} to ${nameOf(status)}. ${summary}`),
    (error) => toast(error.message),
  );
  if (carried !== id && unsaved.get(id) === status) unsaved.delete(id);
  savedSinceFetch = true;
  refresh();
}

on("keydown", ".carried", (card, event) => {
  if (event.key === "Enter") save(card, unsaved.get(carried));
  else if (event.key === "Escape") putBack();
  else return;
  event.preventDefault();
});
for (const type of ["focusin", "pointerdown"]) on(type, "*", (target) => carried && !target.closest(".carried") && putBack());

document.addEventListener("fetching", ({ detail: headers }) => {
  const held = $$(".card").filter((card) => card.contains(document.activeElement) || card.matches(".carried, :has(:checked)"));
  if (held.length) headers["multica-held"] = held.map((card) => card.dataset.issue).join(" ");
  savedSinceFetch = false;
});
document.addEventListener("fetched", (event) => {
  if (savedSinceFetch || $(".dragged")) return event.preventDefault();
  for (const [id, status] of unsaved) {
    const card = $(`#card-${id}`, event.detail);
    if (card) place(card, status);
    else if (id === carried) putBack();
  }
});

const aimAt = (target) => $$(".column").forEach((column) => column.classList.toggle("target", column === target));

on("dragstart", ".card", (card, event) => {
  event.dataTransfer.setData("text/plain", card.dataset.issue);
  card.classList.add("dragged");
});
on("dragover", ".column", (column, event) => {
  const card = $(".dragged");
  if (!card) return;
  event.preventDefault();
  if (column.matches(".target")) return;
  aimAt(column);
  announce(card.dataset.issue, !column.contains(card) && column.dataset.status, "Drop it to save.");
});
on("drop", ".column", (column, event) => {
  const card = $(".dragged");
  event.preventDefault();
  if (!card || column.contains(card)) return;
  endDrag(card);
  $("[data-item]", card).focus();
  save(card, column.dataset.status);
});
on("dragend", ".dragged", (card) => (endDrag(card), refresh()));

function endDrag(card) {
  card.classList.remove("dragged");
  aimAt(null);
  announce();
}
