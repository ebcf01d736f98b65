// After a form is sent, the page says what came of it.
import { toast } from "./dom.js";

/** The answer may be a task, the tasks that were retried, or the issues that were changed. */
export function tellWhatStarted({ issues, summary, tasks, ...task }) {
  if (issues && summary !== undefined) toast(`Changed ${issues.length === 1 ? issues[0].id : `${issues.length} issues`}. ${summary}`);
  const begun = (Array.isArray(tasks) ? tasks : [task]).filter((each) => each.trigger && each.agent && !each.completed_at);
  for (const { id, agent, waiting_cause: why } of begun.slice(0, 3)) toast(`${id} of ${agent} ${why ? `waits. ${why}` : "has started."}`);
  if (begun.length > 3) toast(`${begun.length - 3} more are in the queue.`);
}

export function tellOfImport(issues) {
  const notes = issues.flatMap((issue) => issue.left_out);
  toast(`Imported ${issues[0].id}${issues[1] ? ` to ${issues.at(-1).id}` : ""}.`);
  if (notes.length) toast(`Left out: ${notes.slice(0, 10).join("; ")}${notes.length > 10 ? `; and ${notes.length - 10} more` : ""}`);
}
