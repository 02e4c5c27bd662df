// Draws the HTML page's charts from their embedded JSON. Names are inserted only as text nodes.
"use strict";

function element(tag, attributes, ...children) {
  const isDrawn = ["svg", "g", "rect", "text", "path", "line"].includes(tag);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag)
                       : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The units are those of the text reports, the largest first.
const UNITS = {
  nanoseconds: [["s", 1e9], ["ms", 1e6], ["us", 1e3], ["ns", 1]],
  bytes: [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]],
  count: [["", 1]],
};

const unitFor = (amount, unit) => UNITS[unit].find(([, size]) => amount >= size || size === 1);

function format(amount, unit) {
  const [name, size] = unitFor(amount, unit);
  const number = amount / size;
  const decimals = size === 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return `${number.toFixed(decimals)} ${name}`.trim();
}

function formatShare(share) {
  return share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function redrawOnResize(container, draw) {
  let width = container.clientWidth;
  draw();
  addEventListener("resize", () => {
    if (container.clientWidth !== width) draw();
    width = container.clientWidth;
  });
}

// Flame graphs

const ROW = 19, CHARACTER = 7.3, NARROWEST = 1.5, READABLE = 40;

function buildTree({frames, nodes}) {
  const built = [];
  for (const [parent, frame, total] of nodes) {
    const [name, isLibrary] = frames[frame];
    built.push({parent: built[parent], name, isLibrary, total, children: []});
    built[parent]?.children.push(built.at(-1));
  }
  return built[0];
}

function frameColour({name, isLibrary}) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 1009, 0);
  return isLibrary ? `hsl(${200 + hash % 25} 45% ${76 + hash % 9}%)`
                   : `hsl(${14 + hash % 30} 92% ${66 + hash % 9}%)`;
}

// Row by row. The zoomed node and its callers take the whole width.
function* placeFrames(zoomed, width) {
  const outer = [];
  for (let node = zoomed.parent; node; node = node.parent) outer.unshift(node);
  yield* outer.map((node, depth) => ({node, depth, x: 0, width, isOuter: true}));
  const pending = [{node: zoomed, depth: outer.length, x: 0, width}];
  for (const place of pending) {
    yield place;
    let x = place.x;
    for (const node of place.node.children) {
      const span = width * node.total / zoomed.total;
      if (span >= NARROWEST) pending.push({node, depth: place.depth + 1, x, width: span});
      x += span;
    }
  }
}

function drawFrame({node, depth, x, width, isOuter}) {
  const letters = [...node.name], room = Math.floor((width - 6) / CHARACTER);
  const label = letters.length <= room ? node.name
              : room < 3 ? "" : `${letters.slice(0, room - 1).join("")}…`;
  return element("g", {class: isOuter ? "outer" : "", transform: `translate(${x} ${depth * ROW})`,
                       ...(label && {tabindex: 0})},
                 element("rect", {width: width - 0.7, height: ROW - 1, fill: frameColour(node)}),
                 element("text", {x: 3, y: 13}, label));
}

function drawFlame(figure, data) {
  const root = buildTree(data);
  const frames = element("div", {class: "frames"}), readout = element("p", {class: "readout"});
  const leftOut = data.leftOut ? ` The ${data.leftOut} narrowest are left out.` : "";
  figure.append(frames, readout,
                element("figcaption", {}, `Width is ${data.meaning}, with all that is below. ` +
                                          `${data.legend} Click a box to zoom.${leftOut}`));
  const describe = node => {
    readout.textContent = `${node.name}: ${data.mark}${format(node.total, data.unit)}, ` +
                          formatShare(node.total / root.total);
  };
  let zoomed = root;
  const draw = () => {
    const svg = element("svg", {width: frames.clientWidth, "aria-label": data.meaning});
    // Deep, narrow stacks would take most of the height, so they are drawn only after a zoom.
    const places = [...placeFrames(zoomed, frames.clientWidth)];
    const deepest = places.findLast(place => place.width >= READABLE)?.depth ?? 0;
    const rows = Math.min(deepest + 2, places.at(-1).depth) + 1;
    for (const place of places.filter(({depth}) => depth < rows)) {
      const frame = svg.appendChild(drawFrame(place));
      frame.onmouseenter = frame.onfocus = () => describe(place.node);
      frame.onclick = () => { zoomed = place.node; draw(); };
      frame.onkeydown = event => { if (event.key === "Enter") frame.onclick(); };
    }
    svg.setAttribute("height", rows * ROW);
    frames.replaceChildren(svg);
    describe(zoomed);
  };
  redrawOnResize(frames, draw);
}

// Timelines

const LEFT = 72, RIGHT = 28, TOP = 10, PLOT = 150, BOTTOM = 24;
const LINE_COLOURS = ["#3d79b8", "#2f9e6e", "#a05cc8", "#c99412", "#d1527a", "#1ea2b3", "#8a7658",
                      "#77808f"];

// Round values from `low` to just past `high`, each with its label.
function ticks(low, high, count, unit) {
  const [name, size] = unitFor(high, unit);
  const rough = Math.max((high - low) / count, 1) / size;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(factor => factor * decade).find(each => each >= rough);
  const made = [];
  for (let i = Math.ceil(low / size / step); !(made.at(-1)?.[0] >= high); i++)
    made.push([i * step * size, i ? `${Number((i * step).toPrecision(12))} ${name}` : "0"]);
  return made;
}

// An empty chart, and the functions that place a bucket and an amount in it.
function drawAxes(data, width, highest, unit, label) {
  const svg = element("svg", {width, height: TOP + PLOT + BOTTOM, role: "img", "aria-label": label});
  const levels = ticks(0, Math.max(highest, 1), 4, unit);
  const end = data.from + data.step * data.buckets;
  const x = bucket => LEFT + (width - LEFT - RIGHT) * bucket / data.buckets;
  const y = amount => TOP + PLOT * (1 - amount / levels.at(-1)[0]);
  for (const [level, text] of levels)
    svg.append(element("line", {class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level)}),
               element("text", {x: LEFT - 8, y: y(level) + 4, "text-anchor": "end"}, text));
  for (const [time, text] of ticks(data.from, end, width / 130, "nanoseconds"))
    if (time <= end)
      svg.append(element("text", {x: x((time - data.from) / data.step), y: TOP + PLOT + 17,
                                  "text-anchor": "middle"}, text));
  return {svg, x, y};
}

function drawPauses(data, width) {
  const highest = Math.max(...data.pauses.map(([, , , longest]) => longest));
  const {svg, x, y} = drawAxes(data, width, highest, "nanoseconds", "the longest pauses over time");
  const span = longest => Math.max(x(Math.max(longest / data.step, 1)) - x(0), 1.5);
  const bars = data.pauses.map(([bucket, , , longest]) =>
    `M${x(bucket)} ${y(0)}V${Math.min(y(longest), y(0) - 1)}h${span(longest)}V${y(0)}z`);
  svg.append(element("path", {class: "pauses", d: bars.join("")}));
  return svg;
}

const pidsOf = data => [...new Set(data.lines.map(line => line.pid))];
const lineColour = (data, line) => LINE_COLOURS[pidsOf(data).indexOf(line.pid)];
const lineName = (data, line) => pidsOf(data).length > 1 ? `${line.pid} ${line.series}` : line.series;

// A size is valid until the next point. Within a bucket, the line spans the least to the most.
function drawMemory(data, width) {
  const highest = Math.max(...data.lines.flatMap(line => line.points.map(([, , most]) => most)));
  const {svg, x, y} = drawAxes(data, width, highest, "bytes", "memory over time");
  for (const line of data.lines) {
    let level = 0;
    const steps = line.points.map(([bucket, least, most], i) => {
      const [first, last] = most - level < level - least ? [most, least] : [least, most];
      level = last;
      return `${i ? `H${x(bucket)}V` : `M${x(bucket)} `}${y(first)}V${y(last)}`;
    });
    svg.append(element("path", {class: `line ${line.series}`, stroke: lineColour(data, line),
                                d: `${steps.join("")}h2`}));
  }
  return svg;
}

function describeBucket(data, wanted) {
  const time = bucket => `${((data.from + bucket * data.step) / 1e9).toFixed(3)} s`;
  const duration = amount => data.mark + format(amount, "nanoseconds");
  const near = data.pauses.filter(([bucket, , , longest]) =>
    wanted >= bucket - 3 && wanted <= bucket + 3 + longest / data.step);
  const [at = wanted, count, total, longest, site] = near.sort((a, b) => b[3] - a[3])[0] ?? [];
  const pauses = !count ? "no pause"
               : count === 1 ? `a pause of ${duration(longest)} in ${site}`
               : `${count} pauses, ${duration(total)} in all; the longest ${duration(longest)} in ${site}`;
  const sizes = data.lines.flatMap(line => {
    const point = line.points.findLast(([bucket]) => bucket <= at);
    return point ? [`${lineName(data, line)} up to ${format(point[2], "bytes")}`] : [];
  });
  return `At ${time(at)}: ${pauses}\n${sizes.join(", ")}`;
}

function drawTimeline(figure, data) {
  const charts = element("div", {});
  const readout = element("p", {class: "readout"}, "Point at a chart to read a moment.");
  const legend = data.lines.map(line =>
    element("span", {style: `color: ${lineColour(data, line)}`},
            `${line.series === "heap" ? "━━" : "╍╍"} ${lineName(data, line)}`));
  figure.append(charts, readout,
                element("figcaption", {}, `Time counts from the start of the recording, at ${data.start}. ` +
                                          `A bar is the longest pause in ${format(data.step, "nanoseconds")}.`));
  redrawOnResize(charts, () => {
    const width = charts.clientWidth;
    charts.replaceChildren();
    if (data.pauses.length) charts.append(element("b", {}, "Pauses"), drawPauses(data, width));
    if (data.lines.length)
      charts.append(element("div", {class: "legend"}, element("b", {}, "Memory "), ...legend),
                    drawMemory(data, width));
  });
  charts.onmousemove = event => {
    const {left, width} = charts.getBoundingClientRect();
    const share = (event.clientX - left - LEFT) / (width - LEFT - RIGHT);
    if (share >= 0 && share < 1)
      readout.textContent = describeBucket(data, Math.floor(share * data.buckets));
  };
}

for (const figure of document.querySelectorAll("figure")) {
  const draw = figure.className === "flame" ? drawFlame : drawTimeline;
  draw(figure, JSON.parse(figure.querySelector("script").textContent));
}
