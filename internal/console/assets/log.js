// Follows the page's log, as text.
const view = document.querySelector("pre[data-source]");
const keptCharacters = 200_000;

let source;
let reading = new AbortController();
// Whether the page has changed since the log was opened. If so, another log may follow it.
let changed = false;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function write(text, first) {
  const atEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 8;
  if (first || !view.firstChild) view.textContent = text;
  else view.firstChild.appendData(text);
  view.firstChild?.deleteData(0, Math.max(0, view.firstChild.length - keptCharacters));
  if (atEnd) view.scrollTop = view.scrollHeight;
}

async function read(signal) {
  const response = await fetch(source, { signal, redirect: "error" });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let first = true; ; first = false) {
    const { value, done } = await reader.read();
    if (done) return;
    write(value, first);
  }
}

// A log ends with its pod or its rollout, or when the connection breaks.
async function follow(signal) {
  while (!signal.aborted) {
    changed = false;
    await read(signal).catch(() => {}); // The page says so if the console does not answer.
    await pause(1000);
    for (let seconds = 1; seconds < 10 && !changed; seconds++) await pause(1000);
  }
}

function restart() {
  reading.abort();
  reading = new AbortController();
  if (source !== view.dataset.source) view.textContent = "";
  source = view.dataset.source;
  if (!document.hidden) follow(reading.signal);
}

export function followLog() {
  if (!view) return;
  document.addEventListener("visibilitychange", restart);
  document.addEventListener("updated", () => {
    changed = true;
    if (view.dataset.source !== source) restart();
  });
  restart();
}
