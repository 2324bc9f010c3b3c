// The half of the session that no other port of this host can read. The other half is in a cookie.
const header = "Slipway-Session";

export function session() {
  return localStorage.getItem(header) ?? "none";
}

// Like fetch, but as the visitor.
export async function request(url, options = {}) {
  const response = await fetch(url, { ...options, mode: "same-origin", headers: { ...options.headers, [header]: session() } });
  if (response.headers.has(header)) localStorage.setItem(header, response.headers.get(header));
  return response;
}

// Yields a response's text as it arrives.
export async function* chunks(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) yield chunk.value;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Runs a task whenever the tab can be seen, until the page is left. A hidden tab holds no connection and no watches.
export function whileVisible(left, task) {
  let run;
  const restart = () => {
    run?.abort();
    run = new AbortController();
    if (!document.hidden && !left.aborted) task(run.signal);
  };
  document.addEventListener("visibilitychange", restart, { signal: left });
  left.addEventListener("abort", () => run.abort());
  restart();
  return restart;
}
