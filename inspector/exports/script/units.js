// Formats numbers exactly as core_reader/base/units.c and format_clock do for the tables.

const SECOND = 1e9, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

// Each is [name, size, the least amount that takes the unit], the largest first.
const UNITS = {
  duration: [["h", HOUR, 2 * HOUR], ["min", MINUTE, 10 * MINUTE], ["s", SECOND], ["ms", 1e6], ["us", 1e3],
             ["ns", 1]],
  bytes: ["PiB", "TiB", "GiB", "MiB", "KiB", "B"].map((name, i) => [name, 1024 ** (5 - i)]),
  count: [["", 1]],
};

function unitFor(amount, unit) {
  return UNITS[unit].find(([, size, least = size]) => amount >= least || size === 1);
}

// Like toFixed, but a tie goes to the even digit, as in C's printf.
function toFixedAsInC(number, decimals) {
  const EXTRA = 60, digits = number.toFixed(decimals + EXTRA);
  const kept = digits.slice(0, -EXTRA).replace(/\.$/, "");
  const isTie = /^50*$/.test(digits.slice(-EXTRA));
  return isTie && kept.at(-1) % 2 === 0 ? kept : number.toFixed(decimals);
}

function format(amount, unit) {
  if (unit === "duration" && amount === 0) return "0";
  const [name, size] = unitFor(amount, unit);
  const number = amount / size;
  const decimals = size === 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return `${toFixedAsInC(number, decimals)} ${name}`.trim();
}

function formatShare(part, whole, mark = "") {
  const percent = whole ? 100 * (part / whole) : 0;
  return percent > 0 && percent < 0.05 && !mark ? "<0.1%" : `${mark}${toFixedAsInC(percent, 1)}%`;
}

// "14:03:22.123456", from the nanoseconds since a midnight.
function formatClock(time, decimals = 6) {
  const seconds = new Date(Math.floor(time / SECOND) * 1000).toISOString().slice(-13, -5);
  const fraction = String(Math.floor(time % SECOND)).padStart(9, "0").slice(0, decimals);
  return decimals ? `${seconds}.${fraction}` : seconds;
}

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
