// While a comment is typed: completion after `@`, and who it would wake.
import { api } from "./api.js";
import { $, $$, coalesced, element, on, onRender } from "./dom.js";

const BOX = "form[data-preview] textarea";
const BEGUN = /(?<=^|[\s(])@([\p{L}\p{N}_.-]*)$/u;

const preview = coalesced(async () => {
  for (const box of $$(BOX).filter((each) => each.value || $("output", each.form).textContent)) {
    const { form, value } = box;
    const body = { ...JSON.parse(form.dataset.body ?? "{}"), content: value };
    const woke = value.trim() && (await api(`${form.dataset.api}/preview`, body).catch(() => null))?.woke;
    $("output", form).textContent = box.value.trim() && woke ? `Wakes ${woke.join(", ") || "nobody"}` : "";
  }
}, 250);
onRender(preview);

function offer(box, names) {
  $("#mentions")?.remove();
  for (const name of ["aria-controls", "aria-activedescendant"]) box.removeAttribute(name);
  if (!names.length) return;
  const list = element("ul", { id: "mentions", role: "listbox", ariaLabel: "Agents and squads" });
  list.append(...names.map((name, index) => element("li", { id: `mention-${index}`, role: "option", textContent: name })));
  box.after(list);
  box.setAttribute("aria-controls", list.id);
  point(box, list.firstChild);
}

function point(box, option) {
  for (const each of $$("#mentions li")) each.ariaSelected = each === option;
  box.setAttribute("aria-activedescendant", option.id);
}

function accept(box, option) {
  const end = box.selectionStart;
  box.setRangeText(`@${option.textContent} `, box.value.slice(0, end).search(BEGUN), end, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

on("input", BOX, (box) => {
  const begun = box.value.slice(0, box.selectionStart).match(BEGUN)?.[1].toLowerCase();
  const names = $$("#assignees option").map((option) => option.value);
  offer(box, begun === undefined ? [] : names.filter((name) => name.toLowerCase().startsWith(begun)).slice(0, 8));
  preview();
});

on("keydown", BOX, (box, event) => {
  const chosen = $("#mentions [aria-selected=true]");
  if (!chosen || event.ctrlKey || event.metaKey || event.isComposing) return;
  if (event.key === "ArrowDown") point(box, chosen.nextSibling ?? chosen.parentNode.firstChild);
  else if (event.key === "ArrowUp") point(box, chosen.previousSibling ?? chosen.parentNode.lastChild);
  else if (event.key === "Enter" || event.key === "Tab") accept(box, chosen);
  else if (event.key === "Escape") offer(box, []);
  else return event.key.startsWith("Arrow") && offer(box, []);
  event.preventDefault();
});

on("mousedown", "#mentions li", (option, event) => (event.preventDefault(), accept(document.activeElement, option)));
for (const type of ["focusout", "click"]) on(type, BOX, (box) => offer(box, []));
on("reset", "form[data-preview]", (form) => {
  offer($("textarea", form), []);
  setTimeout(() => ($("output", form).textContent = ""));
});
