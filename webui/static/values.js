// A form's controls as the JSON that the API takes.
export const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const READERS = {
  number: Number,
  time: (text) => new Date(text).toISOString(),
  json: JSON.parse,
  lines,
  pairs: (text) => Object.fromEntries(lines(text).map(pair)),
};

function pair(line) {
  const at = line.indexOf("=");
  if (at < 1) throw new Error("Write each line as NAME=value.");
  return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
}

export const controls = (form) => [...form.elements].filter((control) => control.name && !control.matches("button"));

/** As the API names it. */
export const fieldOf = (control) => control.name.replace("/", ".");

export function asSent(control) {
  if (control.type === "checkbox") return control.defaultChecked;
  if (!control.options) return control.defaultValue;
  return ([...control.options].find((option) => option.defaultSelected) ?? control.options[0])?.value ?? "";
}

export const asTyped = (control) => (control.type === "checkbox" ? control.checked : control.value);

export const isChanged = (control) => asTyped(control) !== asSent(control);

/** A slash in a name nests the value. What is blank is left out. */
function read(form, valueOf) {
  const values = {};
  for (const control of controls(form)) {
    const raw = valueOf(control);
    const gate = control.dataset.if && document.getElementById(control.dataset.if);
    const blank = !raw || (!control.required && raw.trim?.() === "");
    if (gate ? !valueOf(gate) : blank) continue;
    if (valueOf === asTyped && control.closest("[hidden]")) continue;
    const [key, inner] = control.name.split("/");
    try {
      const value = READERS[control.dataset.kind]?.(raw) ?? (control.type === "text" ? raw.trim() : raw);
      if (control.dataset.kind === "item") (values[key] ??= []).push(control.value);
      else values[key] = inner ? { ...values[key], [inner]: value } : value;
    } catch (error) {
      throw Object.assign(error, { field: fieldOf(control) });
    }
  }
  for (const { name, dataset } of controls(form)) if (dataset.replaces && name in values) delete values[dataset.replaces];
  return values;
}

const isTable = (value) => value?.constructor === Object;

/** A JSON merge patch, so that saving never touches what the person did not. */
function difference(before, after) {
  const patch = {};
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    if (JSON.stringify(before[key]) === JSON.stringify(after[key])) continue;
    patch[key] = isTable(before[key]) && isTable(after[key]) ? difference(before[key], after[key]) : (after[key] ?? null);
  }
  return patch;
}

export function bodyOf(form) {
  const values = read(form, asTyped);
  const fixed = JSON.parse(form.dataset.body ?? "{}");
  return { ...fixed, ...(form.dataset.api.startsWith("PUT") ? difference(read(form, asSent), values) : values) };
}
