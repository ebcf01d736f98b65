// Comments on lines. They live in one field of the review form, so they are sent, and kept as a draft, with it.
import { $, $$, element, on, onRender } from "./dom.js";

const stored = () => JSON.parse($("#review").elements.comments.value || "[]");
const same = (a, b) => ["path", "side", "line", "code"].every((key) => a[key] === b[key]);

const placeOf = (row) => ({
  path: row.closest(".file").dataset.path,
  side: row.className === "removed" ? "old" : "new",
  line: Number($("button", row).textContent),
  code: $("code", row).textContent.slice(0, 1000),
});

const places = new WeakMap();

function box(place, value = "") {
  const made = element("textarea", { className: "remark", rows: 2, value, ariaLabel: `Comment on ${place.path}:${place.line}` });
  places.set(made, place);
  return made;
}

function boxUnder(row, value) {
  if (!row.nextElementSibling?.matches(".remark")) row.after(box(placeOf(row), value));
  return row.nextElementSibling;
}

function store(remarks) {
  const field = $("#review").elements.comments;
  field.value = remarks.length ? JSON.stringify(remarks) : "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
  const count = remarks.length === 1 ? "1 comment on a line" : `${remarks.length} comments on lines`;
  $("#review output").textContent = remarks.length ? `With ${count}` : "";
}

on("click", ".hunk button", (button) => $("#review") && boxUnder(button.parentNode).focus());
on("focusout", ".remark", (left) => left.value.trim() || setTimeout(() => (left.closest("label") ?? left).remove()));
on("input", ".remark", (typedIn) => {
  const others = stored().filter((remark) => !same(remark, places.get(typedIn)));
  store(typedIn.value.trim() ? [...others, { ...places.get(typedIn), text: typedIn.value }] : others);
});

/** A comment follows its line when a later run moves that. If the line is not shown, it is listed by the form. */
function placed(remark) {
  const file = $$(".file").find((each) => each.dataset.path === remark.path);
  const alike = (row) => same({ ...placeOf(row), line: remark.line }, remark) && !row.nextElementSibling?.matches(".remark");
  const distance = (row) => Math.abs(placeOf(row).line - remark.line);
  const [row] = (file ? $$(".hunk > div", file) : []).filter(alike).sort((a, b) => distance(a) - distance(b));
  if (row) return { ...places.get(boxUnder(row, remark.text)), text: remark.text };
  const label = element("label", { textContent: `${remark.path}:${remark.line}, which is not shown here` });
  label.append(box(remark, remark.text));
  $("#stray").append(label);
  return remark;
}

let drawn;
onRender(() => {
  const diff = $("#diff.diff");
  if (!$("#review") || !diff || diff === drawn) return;
  drawn = diff;
  $("#stray").replaceChildren();
  if (stored().length) store(stored().map(placed));
});
