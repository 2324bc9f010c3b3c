// Merges a new rendering into the page, and keeps what the user has done to it.
import { Idiomorph } from "./third_party/idiomorph-0.8.0/idiomorph.esm.js";

const held = new WeakSet();

// Marks a control's value as the user's, which no update replaces.
export function hold(control) {
  held.add(control);
}

const ownedByTheUser = new Set(["open", "hidden", "aria-busy"]);
const values = new Set(["value", "checked", "selected"]);

const callbacks = {
  beforeNodeMorphed(node, fresh) {
    if (node.nodeType !== Node.ELEMENT_NODE) return true;
    // A script fills an element that has a source. A refused form stays, with its errors.
    if (node.dataset.source) node.dataset.source = fresh.dataset.source;
    return !node.matches("[data-source], [data-keep]");
  },
  beforeAttributeUpdated: (name, node) => !ownedByTheUser.has(name) && !(values.has(name) && held.has(node)),
};

export function morphMain(page) {
  const main = document.querySelector("main");
  const fresh = page.querySelector("main");
  const focused = document.activeElement;
  const chosen = [...main.querySelectorAll("select")].filter((select) => held.has(select)).map((select) => [select, select.value]);

  if (fresh.dataset.live) main.dataset.live = fresh.dataset.live;
  Idiomorph.morph(main, [...fresh.childNodes], { morphStyle: "innerHTML", callbacks });

  for (const [select, value] of chosen) select.value = value;
  if (focused !== document.activeElement) (focused.isConnected ? focused : main).focus({ preventScroll: true });
  document.dispatchEvent(new Event("updated"));
}
