// Starts the console: the server renders each page, and these scripts fetch it and keep it up to date.
import { holdRefusedValues, showConditionalFields } from "./forms.js";
import { keepLive } from "./live.js";
import { followLog } from "./log.js";
import { hold } from "./morph.js";
import { followLink, navigate, sendForm } from "./navigation.js";
import { showAges } from "./time.js";
import { plotUsage } from "./usage.js";

document.addEventListener("shown", async ({ detail: { left, fresh } }) => {
  if (fresh) holdRefusedValues();
  showConditionalFields();
  keepLive(left);
  followLog(left);
  plotUsage(left);

  const view = document.querySelector("#terminal");
  const terminal = view && (await import("./terminal.js"));
  if (terminal && !left.aborted) terminal.openTerminal(view, left);
});

let typing;
document.addEventListener("input", ({ target }) => {
  hold(target);
  showConditionalFields();
  if (target.type === "search") {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && target.form.requestSubmit(), 200);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const search = document.querySelector("input[type=search]");
  if (event.key === "Escape") {
    document.querySelector("[data-escape]")?.click();
  } else if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("click", (event) => {
  if (event.target.closest("a[href]:not([data-swap])")) clearTimeout(typing); // A search must not undo leaving the page.
  followLink(event);
});
document.addEventListener("submit", sendForm);
document.addEventListener("updated", showConditionalFields);
addEventListener("popstate", () => navigate(location.href, { replace: true }));
addEventListener("pageshow", (event) => event.persisted && location.reload());
setInterval(showAges, 10_000, document);
navigate(location.href, { replace: true });
