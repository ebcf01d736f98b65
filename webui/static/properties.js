// An issue's status, assignee and priority are saved as they are chosen.
import { on, toast } from "./dom.js";
import { forgetDraft } from "./drafts.js";
import { previewChange, saveChange } from "./effects.js";
import { ask } from "./forms.js";
import { refresh } from "./refresh.js";
import { controls, isChanged } from "./values.js";

const STARTS = ["starts", "queues", "schedules", "waits"];
let saving = false;

on("submit", "#properties", async (form, event) => {
  event.preventDefault();
  if (saving) return;
  saving = true;
  try {
    while (controls(form).some(isChanged) && (await save(form))); // a choice that is made meanwhile is saved next
  } catch (error) {
    toast(error.message);
  }
  saving = false;
  forgetDraft(form);
  form.reset();
  refresh();
});

async function save(form) {
  const id = form.dataset.issue;
  const chosen = controls(form).filter(isChanged).map((select) => [select, select.value]);
  const change = Object.fromEntries(chosen.map(([select, value]) => [select.name, value || null]));
  const { effects, summary } = await previewChange(id, change);
  // The form itself says that the chosen agent starts.
  const needsNoQuestion = ({ kind, issue_id }) => kind === "goes_on" || (change.assignee && issue_id === id && STARTS.includes(kind));
  if (!effects.every(needsNoQuestion) && !(await ask(`Change ${id}? ${summary}`, "Change it"))) return false;
  const saved = await saveChange(id, change);
  if (saved.summary) toast(`Changed ${id}. ${saved.summary}`);
  for (const [select, value] of chosen) {
    const shown = select.value;
    for (const option of select.options) option.defaultSelected = option.value === value;
    select.value = shown;
  }
  return true;
}
