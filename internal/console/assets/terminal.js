// Joins the page's terminal to a shell in a container. Only that page loads this file.
import { session } from "./session.js";
import { Terminal } from "./third_party/xterm-6.0.0/xterm.mjs";
import { FitAddon } from "./third_party/xterm-addon-fit-0.11.0/addon-fit.mjs";

// The server takes 64 KiB at once, and JSON may spell a character in six bytes.
const pieces = /.{1,8000}/gsu;

export function openTerminal(view, left) {
  const status = document.querySelector("#terminal-status");
  const terminal = new Terminal({ fontFamily: "ui-monospace, Menlo, Consolas, monospace", fontSize: 13, theme: { background: "#0a0f16" } });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(view);

  const socket = new WebSocket(`wss://${location.host}${view.dataset.source}`, ["slipway", session()]);
  const send = (input) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(input));
  const resize = () => {
    fit.fit();
    send({ cols: terminal.cols, rows: terminal.rows });
  };

  let outcome = "The connection was lost, or the console refused it.";
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    status.textContent = "Connected.";
    resize();
    terminal.focus();
  };
  socket.onmessage = ({ data }) => (typeof data === "string" ? (outcome = data) : terminal.write(new Uint8Array(data)));
  socket.onclose = () => (status.textContent = outcome);
  terminal.onData((typed) => typed.match(pieces)?.forEach((keys) => send({ keys })));
  // Tab belongs to the shell, so Shift+Tab is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));

  const observer = new ResizeObserver(resize);
  observer.observe(view);
  left.addEventListener("abort", () => {
    observer.disconnect();
    socket.close();
    terminal.dispose();
  });
}
