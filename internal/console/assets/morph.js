const held = new WeakSet();

// Marks a control's value as the user's, which no update replaces.
export function hold(control) {
  held.add(control);
}

// Makes node look like fresh. It keeps every element that is in both, and with it focus and scroll position.
export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep")) return; // A refused form, with its errors.
  const { value, checked } = held.has(node) ? node : {};
  morphAttributes(node, fresh);
  if (!node.hasAttribute("data-source")) morphChildren(node, fresh); // A log fills itself.
  if (value !== undefined && node.value !== value) node.value = value;
  if (checked !== undefined) node.checked = checked;
}

// These tell of what the user has done.
const ownedByTheUser = new Set(["open", "hidden", "aria-busy"]);

function morphAttributes(node, fresh) {
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !ownedByTheUser.has(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  if (node.matches("option")) return `OPTION ${node.value}`;
  return `${node.nodeName} ${node.getAttribute("id") ?? node.getAttribute("name") ?? node.classList[0]}`;
}

function morphChildren(node, fresh) {
  const spare = new Map();
  for (const child of node.childNodes) {
    const key = keyOf(child);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(child);
  }
  const children = [...fresh.childNodes].map((wanted) => {
    const kept = spare.get(keyOf(wanted))?.shift();
    if (kept) morph(kept, wanted);
    return kept ?? wanted;
  });
  for (const unused of [...spare.values()].flat()) node.removeChild(unused);

  let next = node.firstChild;
  for (const child of children) {
    // Moving an element would cost it its focus, so the text before it is moved instead, in its turn.
    if (child.parentNode === node && child.nodeType === Node.ELEMENT_NODE) {
      while (next.nodeType !== Node.ELEMENT_NODE) next = next.nextSibling;
    }
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}
