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
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function toast(text) {
  const shown = element("p", { textContent: text.replaceAll("`", ""), onclick: () => shown.remove() });
  $("#toasts").append(shown);
  setTimeout(() => shown.remove(), 5000 + 60 * text.length);
}

/** Calls that come during a run lead to one more, after a rest that grows with the work. */
export function coalesced(work, rest) {
  let current, next;
  const run = () => {
    const began = performance.now();
    const done = work().catch(() => {}); // the event stream says when the server is gone
    current = done.then(() => pause(Math.max(rest, performance.now() - began))).then(() => (current = null));
    return done;
  };
  return () => (current ? (next ??= current.then(() => ((next = null), run()))) : run());
}
