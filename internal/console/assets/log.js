// Follows the page's log, as text.
import { chunks, pause, request, whileVisible } from "./session.js";

const keptCharacters = 500_000;
// A log is not a terminal, so the codes that colour one are left out.
const colours = /\x1b\[[\d;]*[A-Za-z]/g;

function write(view, text, first) {
  const atEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 8;
  if (first || !view.firstChild) view.textContent = text;
  else view.firstChild.appendData(text);
  view.firstChild?.deleteData(0, Math.max(0, view.firstChild.length - keptCharacters));
  if (atEnd) view.scrollTop = view.scrollHeight;
}

// Reads a log from its start. What is shown already stays as it is, and with it the user's place and selection.
async function read(view, signal) {
  const response = await request(view.dataset.source, { signal, redirect: "error" });
  if (!response.ok && view.firstChild && !view.dataset.failed) return; // A log outlives its pod.
  view.dataset.failed = response.ok ? "" : "true";

  let known = view.textContent;
  let arrived = "";
  for await (const chunk of chunks(response)) {
    const text = chunk.replace(colours, "");
    if (known === null) {
      write(view, text);
    } else if (!known.startsWith((arrived += text))) {
      const continues = arrived.startsWith(known);
      write(view, continues ? arrived.slice(known.length) : arrived, !continues);
      known = null;
    }
  }
}

export function followLog(left) {
  const view = document.querySelector("#log");
  if (!view) return;

  let source;
  // Whether the page has changed since the log was opened. If so, another log may follow it.
  let changed;
  const restart = whileVisible(left, async (signal) => {
    source = view.dataset.source;
    if (view.dataset.shown !== source) view.textContent = "";
    view.dataset.shown = source;

    // A log ends with its pod, its build or its rollout, or when the connection breaks.
    while (!signal.aborted) {
      changed = false;
      await read(view, signal).catch(() => {}); // The page says so if the console does not answer.
      await pause(1000);
      for (let seconds = 1; seconds < 10 && !changed; seconds++) await pause(1000);
    }
  });

  const onUpdate = () => {
    changed = true;
    if (view.dataset.source !== source) restart();
  };
  document.addEventListener("updated", onUpdate, { signal: left });
}
