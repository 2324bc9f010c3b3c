// Keeps the page as the server renders it now. The server sends it again whenever it changes.
import { morph } from "./morph.js";
import { showAges } from "./time.js";

const main = document.querySelector("main");
const indicator = document.querySelector("#live");

let address = main.dataset.live;
let failures = 0;
// Aborting it ends the present stream, request or pause.
let current = new AbortController();

function restart() {
  current.abort();
  current = new AbortController();
  return current.signal;
}

function indicate(tone, text) {
  indicator.className = tone;
  if (indicator.textContent !== text) indicator.textContent = text;
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  showAges(page);
  morph(main, page.querySelector("main"));
  if (focused !== document.activeElement) (focused.isConnected ? focused : main).focus({ preventScroll: true });
  document.dispatchEvent(new Event("updated"));
}

function listen() {
  const signal = restart();
  if (!main.dataset.live || document.hidden) return;
  const stream = new EventSource(address);
  signal.addEventListener("abort", () => stream.close());
  stream.onmessage = (event) => {
    failures = 0;
    indicate("good", "Live");
    show(JSON.parse(event.data));
  };
  stream.onerror = retry;
}

function retry() {
  const signal = restart();
  if (failures > 0) indicate("bad", "Not up to date. Reconnecting…");
  const pause = setTimeout(refresh, Math.min(250 * 2 ** failures++, 8000));
  signal.addEventListener("abort", () => clearTimeout(pause));
}

// Unlike a stream, a request says why it fails. A page that is gone or closed to the user is loaded anew.
async function refresh() {
  const signal = restart();
  try {
    const response = await fetch(address, { signal });
    if (response.status >= 500 || response.status === 429) return retry();
    if (!response.ok || response.redirected) return location.replace(address);
    show(await response.text());
    listen();
  } catch {
    if (!signal.aborted) retry();
  }
}

// Goes to another view of this page, such as another plan's form, and keeps what has been typed.
export function swap(url) {
  address = url;
  history.replaceState(null, "", url);
  document.querySelector("#refusal")?.remove();
  if (!main.dataset.live) main.querySelector("[data-keep]")?.removeAttribute("data-keep");
  refresh();
}

export function keepLive() {
  if (!address) return;
  history.replaceState(null, "", address); // After a refused form, the location is the form's target.
  // A tab that nobody sees holds no connection and no watches.
  document.addEventListener("visibilitychange", listen);
  listen();
}
