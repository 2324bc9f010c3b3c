// Plots a pod's use of CPU and memory. The cluster keeps only the latest measurement, so the tab collects them.
import { pause, request, whileVisible } from "./session.js";

const span = 15 * 60_000;
const [width, height] = [300, 60];
const units = {
  cpu: (millicores) => `${millicores.toFixed(millicores < 10 ? 1 : 0)} millicores`,
  memory: (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`,
};

function plot(figure, samples) {
  const measure = figure.dataset.measure;
  const [first, last] = [samples[0], samples.at(-1)];
  const peak = Math.max(...samples.map((sample) => sample[measure]));
  const x = (sample) => width * (1 - (last.time - sample.time) / Math.max(last.time - first.time, 1));
  const y = (sample) => height - 1 - (height - 10) * (sample[measure] / (peak || 1));
  const line = `0,${y(first)} ` + samples.map((sample) => `${x(sample)},${y(sample)}`).join(" ");

  figure.querySelector("polyline").setAttribute("points", line);
  figure.querySelector("polygon").setAttribute("points", `0,${height} ${line} ${width},${height}`);
  figure.querySelector("strong").textContent = units[measure](last[measure]);
  figure.querySelector("small").textContent = `Peak ${units[measure](peak)} since ${new Date(first.time).toLocaleTimeString()}`;
}

async function measure(view, signal) {
  const response = await request(view.dataset.source, { signal, redirect: "error" });
  const note = view.querySelector("p");
  note.hidden = response.ok;
  if (!response.ok) {
    note.textContent = response.status === 404 ? "No measurement yet. It takes a running pod, and the cluster's metrics API." : await response.text();
    return;
  }

  const latest = await response.json();
  const earlier = JSON.parse(sessionStorage.getItem(view.dataset.source)) ?? [];
  const samples = [...earlier.filter(({ time }) => time < latest.time && time > latest.time - span), latest];
  for (const figure of view.querySelectorAll("figure")) {
    figure.hidden = false;
    plot(figure, samples);
  }
  sessionStorage.setItem(view.dataset.source, JSON.stringify(samples));
}

export function plotUsage(left) {
  const view = document.querySelector("#usage");
  if (!view) return;
  whileVisible(left, async (signal) => {
    for (; !signal.aborted; await pause(5000)) await measure(view, signal).catch(() => {}); // The next may succeed.
  });
}
