// Draws the timeline's two charts for the selected process: the pauses, and the memory.

const LINE_COLOURS = ["#3d79b8", "#2f9e6e", "#a05cc8", "#c99412", "#d1527a", "#1ea2b3", "#8a7658", "#77808f"];
const PARENT_COLOUR = "#c8491d";

// The longest pause in each bucket that has one, in the order of time. `pauses` counts the bucket's.
function selectedSpikes() {
  const byBucket = new Map();
  for (const [row, bucket, pauses, start, duration, phase, cause, pid, thread] of data.timeline.spikes) {
    if (!isInSelectedProcess(rows[row])) continue;
    const other = byBucket.get(bucket);
    const own = {row: rows[row], bucket, start, duration, phase, cause, pid, thread};
    byBucket.set(bucket, {...other?.duration >= duration ? other : own, pauses: pauses + (other?.pauses ?? 0)});
  }
  return [...byBucket.values()].sort((a, b) => a.bucket - b.bucket);
}

const longestOf = spikes => spikes.reduce((a, b) => b.duration > a.duration ? b : a, spikes[0]);

// A bar is as wide as its pause is long, but always wide enough to see.
function spikeEdges({bucket, duration}, {x}) {
  const {bucketLength, buckets} = data.timeline;
  const end = Math.min(bucket + Math.max(duration / bucketLength, 1), buckets);
  return [x(bucket), Math.max(x(end), x(bucket) + 1.5)];
}

function drawPauses(spikes, scale) {
  const {svg, y} = drawAxes(scale, longestOf(spikes)?.duration ?? 0, "duration");
  const bars = spikes.map(spike => {
    const [left, right] = spikeEdges(spike, scale);
    return `M${left} ${y(0)}V${Math.min(y(spike.duration), y(0) - 1)}H${right}V${y(0)}z`;
  });
  svg.append(element("path", {class: "pauses", d: bars.join("")}));
  return svg;
}

const selectedLines = () => data.timeline.lines.filter(isInSelectedProcess);

// With more processes than colours, the colours tell only parents from the others.
const hasColourEach = () => data.slots.length <= LINE_COLOURS.length;

function slotColour(slot) {
  if (hasColourEach()) return LINE_COLOURS[slot];
  return data.slots[slot].isParent ? PARENT_COLOUR : LINE_COLOURS[0];
}

function drawLegend(lines) {
  const entry = (colour, text) =>
    element("span", {}, element("span", {style: `color: ${colour}`}, "■ "), text);
  const slots = data.slots.length > 1 ? [...new Set(lines.map(line => line.slot))] : [];
  const processes = hasColourEach() || slots.length === 1
    ? slots.map(slot => entry(slotColour(slot), data.slots[slot].title))
    : [entry(PARENT_COLOUR, "parents"), entry(LINE_COLOURS[0], "other processes")];
  const series = [["heap", "━━ heap"], ["resident", "╍╍ resident"]]
    .filter(([name]) => lines.some(line => line.series === name)).map(([, text]) => element("span", {}, text));
  return element("div", {class: "legend"}, element("b", {}, "Memory"), ...series, ...processes);
}

// A size is valid until the next point, or until its process ends.
function drawMemory(lines, scale) {
  const {x} = scale;
  const highest = Math.max(...lines.map(line => Math.max(...line.points.map(([, , most]) => most))));
  const {svg, y} = drawAxes(scale, highest, "bytes");
  for (const {slot, series, points, end} of lines) {
    const steps = points.map(([bucket, least, most, last]) => `H${x(bucket)}V${y(least)}V${y(most)}V${y(last)}`);
    svg.append(element("path", {class: `line ${series}`, stroke: slotColour(slot), "data-slot": slot,
                                d: `M${x(points[0][0])} ${y(points[0][1])}${steps.join("")}H${x(end + 1)}`}));
  }
  return svg;
}

// A line of text for each process that ran in a bucket.
function describeMemory(bucket) {
  const sizes = new Map();
  for (const {slot, series, points, end} of selectedLines()) {
    const point = bucket <= end && points.findLast(([at]) => at <= bucket);
    if (!point) continue;
    const [at, least, most, last] = point;
    const size = at === bucket && least < most ? `up to ${format(most, "bytes")}` : format(last, "bytes");
    sizes.set(slot, [...sizes.get(slot) ?? [], `${series} ${size}`]);
  }
  const texts = [...sizes].map(([slot, each]) =>
    (data.slots.length > 1 ? `${data.slots[slot].title}: ` : "") + each.join(", "));
  const more = texts.length - LINE_COLOURS.length;
  return more > 0 ? [...texts.slice(0, LINE_COLOURS.length), `and ${more} more`] : texts;
}
