import { hold } from "./morph.js";

// Hides the fields whose conditions do not hold. The server decides the same way what to send.
export function showConditionalFields() {
  for (const field of document.querySelectorAll("[data-when]")) field.hidden = !shows(field, new Set());
}

function shows(field, seen) {
  const control = field.dataset.when && document.getElementById(field.dataset.when);
  if (!control || seen.has(field)) return true;
  const holds = "is" in field.dataset ? control.value === field.dataset.is : !["", "false"].includes(control.value);
  return holds && shows(control.closest(".field"), seen.add(field));
}

// A refused form comes back with what was typed as its defaults, which choosing another plan would replace.
export function holdRefusedValues() {
  for (const control of document.querySelectorAll("[data-keep] .fields :is(input, select, textarea)")) {
    if (control.value) hold(control);
  }
}
