// A form with `data-api` calls that route. Its errors appear at the field.
import { api } from "./api.js";
import { chosen, loadChoices } from "./choices.js";
import { $, $$, element, on, toast } from "./dom.js";
import { redraw, refresh } from "./refresh.js";
import { forgetDraft } from "./drafts.js";
import { tellOfImport, tellWhatStarted } from "./outcomes.js";
import { asSent, bodyOf, controls, fieldOf, isChanged } from "./values.js";

const sending = new WeakSet();
export const senders = new Map(); // by id, for the forms that are sent in a way of their own

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  try {
    if (form.dataset.confirm && !(await ask(form.dataset.confirm, $("button", form).textContent, form.dataset.choices))) return;
    if (!form.isConnected) return toast("It has changed meanwhile, so nothing was done. Have another look.");
    clearErrors(form);
    form.setAttribute("aria-busy", true);
    await (senders.get(form.id) ?? send)(form, form.dataset.choices ? chosen() : JSON.parse(event.submitter?.dataset.adds ?? "{}"));
  } catch (error) {
    const dialog = document.getElementById(error.code);
    if (dialog) offerWayOut(dialog, error);
    else if (error.code === "outdated") await showChanges(form, error);
    else showError(form, error.message, culprit(form, error.field), error.field);
  } finally {
    sending.delete(form);
    form.removeAttribute("aria-busy");
  }
});

export async function send(form, choices) {
  const { version, then, show } = form.dataset;
  refusePastTimes(form);
  const [body, typed] = [{ ...bodyOf(form), ...choices }, $("textarea", form)?.value];
  const answer = await api(form.dataset.api, body, version ? { "if-match": version } : {});
  if (show) return void ($("output", form).value = answer[show]);
  for (const refusal of answer?.refusals ?? [answer?.[0]?.error]) if (refusal) toast(refusal);
  if (answer?.left?.length) toast(`Left as they are: ${answer.left.slice(0, 20).join(", ")}${answer.left.length > 20 ? ", …" : ""}`);
  if (!then) tellWhatStarted(answer ?? {});
  if (answer?.[0]?.left_out) tellOfImport(answer);
  if (answer?.kept) toast(`The files that this replaced are in ${answer.kept}`);
  if ($("textarea", form)?.value === typed || !form.matches(".composer")) forget(form); // or else the next one is begun
  form.closest("dialog")?.close();
  form.closest("details")?.removeAttribute("open");
  if (then) location.assign(then.replace(/{(\w+)}/, (_, key) => encodeURIComponent(answer[key])));
  else refresh();
}

function refusePastTimes(form) {
  const isPast = (control) => control.dataset.kind === "time" && isChanged(control) && new Date(control.value) < Date.now() - 60_000;
  const past = controls(form).find(isPast);
  if (past) throw Object.assign(new Error("That time has passed. Give a later one, or none to start now."), { field: fieldOf(past) });
}

/** The dialog has a button in the place of the hint, which ends the message. */
function offerWayOut(dialog, { message, hint }) {
  $("p", dialog).textContent = hint ? message.slice(0, -hint.length - 1) : message;
  dialog.showModal();
}

export async function ask(question, yes, choices) {
  await loadChoices(choices);
  const dialog = $("#confirm");
  $("#question").textContent = question;
  $("[value=yes]", dialog).textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** The field may lie inside a control's value, as `env.HOME` and `skills[0]` do. */
const culprit = (form, field) => controls(form).find((control) => `${field}.`.replace("[", ".").startsWith(`${fieldOf(control)}.`));

/** Leaves out the message's place, which ends with the field. A note beside that field's control needs none. */
function withoutPlace(message, field) {
  const at = message.indexOf(`${field}: `);
  return at < 0 ? message : message.slice(at + field.length + 2);
}

function showError(form, message, control, field) {
  if (!controls(form).length) {
    forget(form);
    return toast(message);
  }
  const text = (control && field ? withoutPlace(message, field) : message).replaceAll("`", "");
  const note = element("span", { className: "error", role: "alert", textContent: text[0].toUpperCase() + text.slice(1) });
  note.toggleAttribute("data-added");
  form.toggleAttribute("data-edited", true);
  if (!control) return form.appendChild(note).scrollIntoView({ block: "nearest" });
  note.id = `${form.getAttribute("id")}-${control.name}-error`;
  control.after(note);
  control.setAttribute("aria-invalid", true);
  control.setAttribute("aria-describedby", note.id);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** Fields that the person left alone take the file's new values. Where both changed one, they see both. */
async function showChanges(form, error) {
  const edits = controls(form).filter((control) => control.type !== "checkbox" && isChanged(control))
    .map((control) => [control, asSent(control), control.value]);
  await redraw(form);
  showError(form, error.message);
  for (const [control, before, typed] of edits) {
    control.value = typed;
    if (asSent(control) !== before) showError(form, `It now has: ${asSent(control) || "nothing"}`, control);
  }
}

function clearErrors(form) {
  for (const note of $$(".error", form)) note.remove();
  for (const control of $$("[aria-invalid]", form)) control.removeAttribute("aria-invalid");
}

function forget(form) {
  forgetDraft(form);
  clearErrors(form);
  form.reset();
}

on("click", "[data-close]", (button) => {
  forget(button.closest("form"));
  button.closest("dialog")?.close();
  refresh();
});

// A list changes at each arrow key, and passing over an agent must not start it. Enter, or leaving it, sends that.
let stepping = false;
const sendIfChanged = (form) => controls(form).some(isChanged) && form.requestSubmit();
on("keydown", "form[data-auto]", (form, event) => {
  if (event.key === "Enter" && controls(form).some(isChanged)) {
    event.preventDefault();
    return form.requestSubmit();
  }
  stepping = true;
  setTimeout(() => (stepping = false));
});
on("change", "form[data-auto]", (form) => stepping || form.requestSubmit());
on("focusout", "form[data-auto]", sendIfChanged);
