// The form that mines a suite shows each commit's verdict, and the one that runs it shows its plan first.
import { api, errorOf, readEvents } from "./api.js";
import { $, $$, element } from "./dom.js";
import { ask, send, senders } from "./forms.js";
import { bodyOf } from "./values.js";

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

senders.set("run", async (form) => {
  const { summary, notices } = await api("POST /api/evals/plan", bodyOf(form));
  if (await ask([...summary, ...notices].join("\n").replaceAll("`", ""), "Start")) await send(form);
});

senders.set("mine", async (form) => {
  const body = bodyOf(form);
  const stream = await api(form.dataset.api, body);
  const [status, stop, next] = $$("#mining .line > *");
  stop.dataset.body = JSON.stringify({ path: body.path });
  $("#mined").replaceChildren();
  [$("#mining").hidden, stop.hidden, next.hidden] = [false, false, true];
  let [last, done, total] = [{}, 0, 0];
  await readEvents(stream, (event) => {
    last = event;
    total = event.to_test ?? total;
    if (event.type === "finding") list(event), done++;
    status.textContent = `Tested ${done} of ${count(total, "commit")}.`;
  }).catch(() => {});
  stop.hidden = true;
  if (last.type === "error") throw errorOf(last);
  if (last.type !== "result") throw new Error("The mining ended early. What was found is kept: mine again to go on.");
  last.findings.filter((finding) => !finding.tested).forEach(list);
  status.textContent = `The suite has ${count(last.cases, "case")}, ${last.added} new.${last.untested ? ` ${count(last.untested, "commit")} left to test.` : ""}`;
  [next.search, next.hidden] = [new URLSearchParams({ path: last.path }), !last.cases];
});

/** Puts a commit among those with the same verdict. */
function list({ commit, title, dropped, reason, flags, output }) {
  const heading = dropped ? `Dropped. ${reason.replaceAll("`", "")}` : "Kept.";
  let group = $$("#mined > *").find((each) => each.dataset.heading === heading);
  if (!group) {
    group = element("details", { open: !dropped });
    group.dataset.heading = heading;
    group.append(element("summary"), element("ul", { className: "rows panel" }));
    $("#mined")[dropped ? "append" : "prepend"](group);
  }
  const row = element("li");
  row.append(element("span", { className: "muted", textContent: commit.slice(0, 10) }), ` ${title}`);
  for (const flag of flags) row.append(element("p", { className: "why warn", textContent: flag }));
  if (output) row.append(element("pre", { className: "why", textContent: output.split("\n").slice(-15).join("\n") }));
  $("ul", group).append(row);
  $("summary", group).textContent = `${heading} (${$("ul", group).children.length})`;
}
