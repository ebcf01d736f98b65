// A question may come with a list to tick, which the server renders when it is asked.
import { fetchPage } from "./api.js";
import { $, $$, element } from "./dom.js";

export async function loadChoices(address) {
  const page = address && (await fetchPage(address));
  if (page && !$("#choices[data-field]", page)) throw new Error($("#gone p, .bare .empty p", page)?.textContent ?? "The list could not be read.");
  $("#choices").replaceWith(page ? $("#choices", page) : element("div", { id: "choices" }));
}

/** The ticked values, as part of a request. A list that is as the server gave it need not be sent back. */
export function chosen() {
  const [list, boxes] = [$("#choices"), $$("#choices input")];
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  if (!ticked.length) throw new Error("Nothing was ticked, so nothing was done.");
  const isAsGiven = !list.hasAttribute("data-always") && boxes.every((box) => box.checked === box.defaultChecked);
  return isAsGiven ? {} : { [list.dataset.field]: ticked };
}
