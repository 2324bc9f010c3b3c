// Keeps the page as the server renders it now. The server sends it again whenever it changes.
import { morphMain } from "./morph.js";
import { navigate, parse } from "./navigation.js";
import { chunks, pause, request, whileVisible } from "./session.js";

function indicate(tone, text) {
  const indicator = document.querySelector("#live");
  indicator.className = tone;
  if (indicator.textContent !== text) indicator.textContent = text;
}

async function* pages(response) {
  let pending = "";
  for await (const chunk of chunks(response)) {
    const events = (pending + chunk).split("\n\n");
    pending = events.pop();
    const last = events.findLast((event) => event.startsWith("data: "));
    if (last) yield parse(JSON.parse(last.slice("data: ".length)));
  }
}

async function listen(address, signal) {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const response = await request(address, { signal, headers: { Accept: "text/event-stream" } });
      const gone = response.redirected || (!response.ok && response.status < 500 && response.status !== 429);
      // A page that is gone, or closed to the user, says so itself. A page that is being left need not.
      if (gone && !document.documentElement.ariaBusy) return navigate(address, { replace: true });
      for await (const page of response.ok && !gone ? pages(response) : []) {
        if (signal.aborted) return;
        failures = 0;
        indicate("good", "Live");
        morphMain(page);
      }
    } catch {
      // The connection broke, or the page was left.
    }
    if (failures > 0 && !signal.aborted) indicate("bad", "Not up to date. Reconnecting…");
    await pause(Math.min(250 * 2 ** failures, 8000));
  }
}

export function keepLive(left) {
  const address = document.querySelector("main").dataset.live;
  if (address) whileVisible(left, (signal) => listen(address, signal));
}
