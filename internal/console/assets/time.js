const words = new Intl.RelativeTimeFormat("en");
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

// Words each time under root as an age.
export function showAges(root) {
  for (const time of root.querySelectorAll("time")) {
    const then = new Date(time.dateTime);
    const seconds = (Date.now() - then) / 1000;
    const [unit, length] = units.find(([, length]) => seconds >= length) ?? [];
    const age = unit ? words.format(-Math.floor(seconds / length), unit) : "just now";
    if (time.textContent !== age) time.textContent = age;
    time.title = then.toLocaleString();
  }
}
