// Follows links and sends forms with the session, and shows the answers.
import { morphMain } from "./morph.js";
import { request } from "./session.js";
import { showAges } from "./time.js";

const root = document.documentElement;
let loading = new AbortController();
let shown = new AbortController();

export function parse(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  showAges(page);
  return page;
}

// Tells the page's parts to start. The event's signal tells them to stop.
function announce(fresh) {
  shown.abort();
  shown = new AbortController();
  document.dispatchEvent(new CustomEvent("shown", { detail: { left: shown.signal, fresh } }));
}

function complain(text) {
  document.querySelector("#refusal")?.remove();
  const box = Object.assign(document.createElement("div"), { id: "refusal", tabIndex: -1 });
  box.append(Object.assign(document.createElement("p"), { className: "note bad", role: "alert", textContent: text }));
  document.body.insertBefore(box, document.querySelector("main"));
  box.focus();
}

function replacePage(page) {
  const moved = !!document.querySelector("main");
  document.title = page.title;
  document.body.replaceChildren(...page.body.childNodes);
  scrollTo(0, 0);
  const first = ['[aria-invalid="true"]', "#refusal", "[autofocus]", ...(moved ? ["main"] : [])];
  first.map((selector) => document.querySelector(selector)).find(Boolean)?.focus();
}

// Loads a page. With swap it is another view of this one, such as another plan's form, and what was typed stays.
export async function navigate(url, { body, swap, replace } = {}) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  root.ariaBusy = "true";
  try {
    // What has been sent is never cut off halfway.
    const response = await request(url, body ? { method: "POST", body } : { signal });
    if (response.status === 204) return location.replace(response.headers.get("Location")); // A login.
    if (!response.headers.get("Content-Type")?.startsWith("text/html")) {
      throw new Error(response.ok ? "This address is not a page." : await response.text());
    }
    const page = parse(await response.text());
    if (signal.aborted) return;

    // The answer to a form that was refused has no address of its own.
    const live = page.querySelector("main").dataset.live;
    const address = new URL(body && !response.redirected ? (live ?? location.href) : response.url, location).href;
    history[swap || replace || address === location.href ? "replaceState" : "pushState"](null, "", address);

    const kept = swap && response.ok && !response.redirected;
    if (kept) {
      document.querySelector("#refusal")?.remove();
      for (const form of document.querySelectorAll("[data-keep]")) form.removeAttribute("data-keep");
      morphMain(page);
    } else {
      replacePage(page);
    }
    announce(!kept);
  } catch (error) {
    if (signal.aborted) return;
    complain(error instanceof TypeError ? "The console did not answer. Try again in a moment." : error.message);
  }
  root.ariaBusy = null;
}

export function followLink(event) {
  const link = event.target.closest("a[href]");
  if (!link || link.origin !== location.origin || link.target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  // A terminal's page comes with a content security policy of its own.
  if (link.pathname.endsWith("/terminal")) return void (root.ariaBusy = "true");
  event.preventDefault();
  if (link.hash) document.querySelector(link.hash)?.focus();
  else navigate(link.href, { swap: link.hasAttribute("data-swap") });
}

export async function sendForm(event) {
  event.preventDefault();
  const form = event.target;
  const entries = new FormData(form, event.submitter);
  if (form.getAttribute("method") !== "post") return navigate("?" + new URLSearchParams(entries), { swap: true });
  if (form.ariaBusy) return; // A double click must not order or bind twice.

  form.ariaBusy = "true";
  const body = form.querySelector("[type=file]") ? entries : new URLSearchParams(entries);
  await navigate(form.getAttribute("action") ?? location.href, { body });
  form.ariaBusy = null;
}
