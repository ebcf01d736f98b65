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

function boxUnder(row, value = "") {
  if (!row.nextElementSibling?.matches(".remark")) {
    const { path, line } = placeOf(row);
    row.after(element("textarea", { className: "remark", rows: 2, value, ariaLabel: `Comment on ${path}:${line}` }));
  }
  return row.nextElementSibling;
}

function count() {
  const { length } = stored();
  $("#review output").textContent = length ? `With ${length} ${length === 1 ? "comment on a line" : "comments on lines"}` : "";
}

on("click", ".hunk button", (button) => $("#review") && boxUnder(button.parentNode).focus());
on("focusout", ".remark", (box) => box.value.trim() || setTimeout(() => box.remove()));
on("input", ".remark", (box) => {
  const [place, field] = [placeOf(box.previousElementSibling), $("#review").elements.comments];
  const others = stored().filter((remark) => !same(remark, place));
  field.value = JSON.stringify(box.value.trim() ? [...others, { ...place, text: box.value }] : others);
  field.dispatchEvent(new Event("input", { bubbles: true }));
  count();
});

onRender(() => {
  if (!$("#review")) return;
  for (const remark of stored()) {
    const file = $$(".file").find((each) => each.dataset.path === remark.path);
    const row = file && $$(".hunk > div", file).find((each) => same(placeOf(each), remark));
    if (row) boxUnder(row, remark.text);
  }
  count();
});
