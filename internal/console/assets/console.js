"use strict";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Keeps the parts marked data-live as the server renders them now.
async function keepLive() {
  const parts = [...document.querySelectorAll("[data-live]")];
  const controls = "a, button";
  // After a refused form the address is the form's target, which is not a page.
  const [visit] = performance.getEntriesByType("navigation");
  while (parts.length > 0 && !(visit?.responseStatus >= 400)) {
    await pause(1500);
    if (document.hidden) continue;
    const response = await fetch(location.href).catch(() => null);
    if (response && (response.redirected || response.status === 403 || response.status === 404)) return location.reload();
    document.getElementById("stale").hidden = Boolean(response?.ok);
    if (!response?.ok) continue;
    const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
    for (const part of parts) {
      const fresh = page.getElementById(part.id);
      const selection = getSelection();
      const inUse = part.querySelector(":active") || (!selection.isCollapsed && part.contains(selection.anchorNode));
      if (!fresh || inUse) continue;
      const focused = [...part.querySelectorAll(controls)].indexOf(document.activeElement);
      update(part, fresh);
      part.querySelectorAll(controls)[focused]?.focus({ preventScroll: true });
    }
  }
}

// Replaces only what differs, so that the rest keeps its focus and its scroll position.
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.childNodes.length !== fresh.childNodes.length) return node.replaceChildren(...fresh.childNodes);
  const news = [...fresh.childNodes];
  [...node.childNodes].forEach((child, i) => {
    if (child.cloneNode().isEqualNode(news[i].cloneNode())) update(child, news[i]);
    else child.replaceWith(news[i]);
  });
}

// Follows a log, as text. When one ends, as it does with its pod or its rollout, the next takes its place.
async function follow(view) {
  for (;; await pause(3000)) {
    try {
      const response = await fetch(view.dataset.source, { redirect: "error" });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let text = "";
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const atEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 8;
        text = (text + chunk.value).slice(-200000);
        if (view.textContent !== text) view.textContent = text;
        if (atEnd) view.scrollTop = view.scrollHeight;
      }
    } catch {
      // The page's own refresh reports a console that does not answer.
    }
  }
}

keepLive();
document.querySelectorAll("pre[data-source]").forEach(follow);
document.querySelector('[aria-invalid="true"]')?.focus();
