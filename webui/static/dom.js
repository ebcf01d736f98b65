export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Listens on the document, so that it also serves elements that a refresh brings. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  }, true);
}

export const onRender = (handle) => document.addEventListener("rendered", handle);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function toast(text) {
  const shown = element("p", { textContent: text.replaceAll("`", ""), onclick: () => shown.remove() });
  $("#toasts").append(shown);
  setTimeout(() => shown.remove(), 5000 + 60 * text.length);
}

/** Calls that come during a run lead to one more, after a rest that grows with the work. */
export function coalesced(work, rest) {
  let resting = false;
  let wanted = false;
  return async function run() {
    wanted = true;
    if (resting) return;
    resting = true;
    while (wanted) {
      wanted = false;
      const began = performance.now();
      await work().catch(() => {}); // the event stream says when the server is gone
      await pause(Math.max(rest, performance.now() - began));
    }
    resting = false;
  };
}

export function tellServer(name, value) {
  document.cookie = `multica_${name}=${value}; path=/; max-age=34560000; samesite=strict`;
}

export const tellZone = () => tellServer("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
