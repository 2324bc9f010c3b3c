// The pages work without scripts. These keep them up to date, and add the keyboard's shortcuts.
import { guardSubmit, holdRefusedValues, showConditionalFields } from "./forms.js";
import { keepLive, swap } from "./live.js";
import { followLog } from "./log.js";
import { hold } from "./morph.js";
import { showAges } from "./time.js";

const search = document.querySelector("input[type=search]");

function runSearch() {
  swap("?" + new URLSearchParams(new FormData(search.form)));
}

let typing;
search?.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(runSearch, 200);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    swap(link.href);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  if (event.key === "Escape") {
    document.querySelector("[data-escape]")?.click();
  } else if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("input", (event) => hold(event.target));
document.addEventListener("input", showConditionalFields);
document.addEventListener("updated", showConditionalFields);
document.addEventListener("submit", guardSubmit);

holdRefusedValues();
showConditionalFields();
showAges(document);
setInterval(showAges, 10_000, document);
document.querySelector("#refusal")?.focus();
document.querySelector('[aria-invalid="true"]')?.focus();
keepLive();
followLog();
