// A form with `data-api` calls that route. Its errors appear at the field, and its drafts outlive the page.
import { api } from "./api.js";
import { $, $$, element, on, onRender, toast } from "./dom.js";
import { redraw, refresh } from "./refresh.js";
import { asSent, bodyOf, controls } from "./values.js";

const PLACE = /^(.*\.toml: )?([\w.[\]-]+: )?/;
const sending = new WeakSet();

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  try {
    if (!form.dataset.confirm || (await confirmed(form))) await send(form);
  } catch (error) {
    const dialog = document.getElementById(error.code);
    if (dialog) ($("p", dialog).textContent = error.message.split(" To have ")[0]), dialog.showModal();
    else await (error.code === "outdated" ? showChanges(form, error) : showError(form, error.message));
  } finally {
    sending.delete(form);
    form.removeAttribute("aria-busy");
  }
});

async function send(form) {
  const { version, then, show } = form.dataset;
  clearErrors(form);
  form.setAttribute("aria-busy", true);
  const [body, typed] = [bodyOf(form), draftOf(form)];
  const answer = await api(form.dataset.api, body, version ? { "if-match": version } : {});
  if (show) return void ($("output", form).value = answer[show]);
  for (const refusal of answer?.refusals ?? [answer?.[0]?.error]) if (refusal) toast(refusal);
  if (answer?.left?.length) toast(`No copy was kept of these, so they stay as they are: ${answer.left.join(", ")}`);
  if (draftOf(form) === typed || !form.matches(".composer")) forget(form); // or else the next one is begun
  form.closest("dialog")?.close();
  form.closest("details")?.removeAttribute("open");
  if (then) location.assign(then.replace(/{(\w+)}/, (_, key) => encodeURIComponent(answer[key])));
  else refresh();
}

function confirmed(form) {
  const dialog = $("#confirm");
  $("#question").textContent = form.dataset.confirm;
  $("[value=yes]", dialog).textContent = $("button", form).textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** The server names a place as `agents.x.model: ...`, or else speaks of the key or the value. */
function culprit(form, message) {
  const key = (control) => control.name.split("/").at(-1).replace(/\W/g, "\\$&");
  const named = (pattern) => controls(form).find((control) => new RegExp(pattern(key(control))).test(message));
  const typed = controls(form).filter((control) => control.type === "text" || control.dataset.kind)
    .flatMap((control) => control.value.split("\n").map((line) => [line.trim().replace(/^~/, ""), control]));
  const quoted = typed.filter(([text]) => text && message.replace(PLACE, "").includes(text));
  return named((key) => `(^|[. ])${key}(\\.[^ ]+|\\[[^ ]+)?: `) ?? named((key) => `[\`']${key}[\`']`)
    ?? quoted.sort(([a], [b]) => b.length - a.length)[0]?.[1];
}

function showError(form, message, control = culprit(form, message)) {
  if (!controls(form).length || form.matches("[data-auto]")) return forget(form), toast(message);
  const text = message.replace(PLACE, "").replaceAll("`", "");
  const note = element("span", { className: "error", role: "alert", textContent: text[0].toUpperCase() + text.slice(1) });
  note.toggleAttribute("data-added");
  form.toggleAttribute("data-edited", true);
  if (!control) return form.append(note);
  note.id = `${form.getAttribute("id")}-${control.name}-error`;
  control.after(note);
  control.setAttribute("aria-invalid", true);
  control.setAttribute("aria-describedby", note.id);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** Fields that the person left alone take the file's new values. Where both changed one, they see both. */
async function showChanges(form, error) {
  const edits = controls(form).filter((control) => control.type !== "checkbox" && control.value !== asSent(control))
    .map((control) => [control, asSent(control), control.value]);
  await redraw(form);
  showError(form, error.message, null);
  for (const [control, before, typed] of edits) {
    control.value = typed;
    if (asSent(control) !== before) showError(form, `The file now has: ${asSent(control) || "nothing"}`, control);
  }
}

function clearErrors(form) {
  for (const note of $$(".error", form)) note.remove();
  for (const control of $$("[aria-invalid]", form)) control.removeAttribute("aria-invalid");
}

const draftOf = (form) => JSON.stringify(controls(form).map((control) => [control.name, control.value]));
const draftName = (form) => (form.dataset.draft ? "" : location.pathname) + "#" + form.getAttribute("id");

function forget(form) {
  sessionStorage.removeItem(draftName(form));
  form.removeAttribute("data-edited");
  clearErrors(form);
  form.reset();
}

on("input", "form[data-api]", (form) => {
  form.toggleAttribute("data-edited", true);
  if ("draft" in form.dataset) sessionStorage.setItem(draftName(form), draftOf(form));
});
on("change", "form[data-auto]", (form) => form.requestSubmit());
on("click", "[data-close]", (button) => (forget(button.form), button.closest("dialog").close(), refresh()));

onRender(() => {
  for (const form of $$("form[data-draft]:not([data-edited])")) {
    for (const [name, value] of JSON.parse(sessionStorage.getItem(draftName(form))) ?? []) {
      if (form.elements[name]) form.elements[name].value = value;
      form.toggleAttribute("data-edited", true);
      form.closest("details")?.setAttribute("open", "");
    }
  }
});
