// Before a change to issues is saved, the page says whom it would start and what it would call off.
import { api } from "./api.js";
import { $, $$, coalesced, on, onRender } from "./dom.js";
import { bodyOf } from "./values.js";

export const previewChange = (id, change) => api("POST /api/issues/update/preview", { ids: [id], ...change });
export const saveChange = (id, change) => api("POST /api/issues/update", { ids: [id], ...change });
export const inWords = ({ refusal, summary }) => refusal?.replaceAll("`", "") ?? (summary || "Starts nobody.");

async function previewForm(form) {
  const body = bodyOf(form);
  if (form.dataset.issue) return previewChange(form.dataset.issue, body);
  return api(`${form.dataset.api}/preview`, body.ids ? body : { ...body, title: body.title?.trim() || "Untitled" });
}

export const showEffects = coalesced(async () => {
  for (const form of $$("form[data-effects]").filter((each) => each.checkVisibility())) {
    const preview = await previewForm(form).catch(() => null);
    const isSaidAlready = preview?.refusal && $(".error", form);
    $(".effects", form).textContent = preview && !isSaidAlready ? inWords(preview) : "";
  }
}, 250);

on("input", "form[data-effects]", showEffects);
on("focusin", "form[data-effects]", showEffects);
onRender(showEffects);
