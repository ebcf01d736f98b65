export const signed = (headers) => ({ authorization: `Bearer ${localStorage.getItem("key")}`, ...headers });

/** `route` is a method and a path. A stream is given unread. A refusal is thrown, with the server's message, code, field and hint. */
export async function api(route, body, headers = {}) {
  const [method, path] = route.split(" ");
  const response = await fetch(path, {
    method,
    body: method === "GET" ? undefined : body instanceof Blob ? body : JSON.stringify(body ?? {}),
    headers: signed(headers),
    keepalive: path === "/api/inbox/read", // sent while the page is being left
  }).catch(() => {
    throw new Error("The server is not answering. What you typed is kept: try again once it is up.");
  });
  if (response.headers.get("content-type")?.startsWith("text/event-stream")) return response.body;
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw errorOf(answer);
  return answer;
}

export const errorOf = ({ error, code, field, hint }) => Object.assign(new Error(error), { code, field, hint });

/** EventSource would do this, but cannot send the key. */
export async function readEvents(body, take) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const frames = (rest + chunk.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [, id, data] = frame.match(/^(?:id: (\d+)\nevent: .*?\n)?data: (.*)$/s) ?? [];
      if (data) take({ ...JSON.parse(data), id: Number(id) });
    }
  }
}

export async function fetchPage(url, headers = {}, body = undefined) {
  const sent = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(url, { ...sent, headers: signed({ accept: "text/html", ...headers }) });
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
