// The axes that the timeline's charts share.

const LEFT = 62, RIGHT = 8, TOP = 10, PLOT = 120, BOTTOM = 24, CLOCK_LABEL_WIDTH = 84;

// Maps between buckets and pixels, in a chart of that width.
function createScale(width) {
  const perBucket = (width - LEFT - RIGHT) / data.timeline.buckets;
  return {
    width,
    x: bucket => LEFT + bucket * perBucket,
    bucketAt: x => Math.min(Math.max(Math.floor((x - LEFT) / perBucket), 0), data.timeline.buckets - 1),
  };
}

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map(factor => factor * decade).find(step => step >= least);
}

// Round amounts from 0 to at least `highest`, each with its label.
function amountTicks(highest, unit) {
  const [name, size] = unitFor(highest, unit);
  const step = roundStep(Math.max(highest / 4, 1) / size);
  return Array.from({length: Math.ceil(highest / size / step) + 1}, (_, i) =>
    [i * step * size, i ? `${Number((i * step).toPrecision(12))} ${name}` : "0"]);
}

// About `count` round times of day, each as its bucket and its label.
function clockTicks(count) {
  const {clock, buckets, bucketLength} = data.timeline;
  const length = buckets * bucketLength, least = length / Math.max(count, 1);
  const steps = [...[SECOND, MINUTE].flatMap(unit => [1, 2, 5, 10, 15, 30].map(factor => factor * unit)),
                 ...[1, 2, 3, 6, 12].map(factor => factor * HOUR)];
  const step = least < SECOND ? roundStep(least)
                              : steps.find(each => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const decimals = Math.max(9 - Math.floor(Math.log10(step)), 0), ticks = [];
  for (let time = Math.ceil(clock / step) * step; time <= clock + length; time += step) {
    const days = Math.floor(time / DAY);
    ticks.push([(time - clock) / bucketLength, formatClock(time, decimals) + (days ? ` +${days}d` : "")]);
  }
  return ticks;
}

// An empty chart, and the function that places an amount in it.
function drawAxes({width, x}, highest, unit) {
  const svg = element("svg", {width, height: TOP + PLOT + BOTTOM, "aria-hidden": true});
  const levels = amountTicks(Math.max(highest, 1), unit);
  const y = amount => TOP + PLOT * (1 - amount / levels.at(-1)[0]);
  for (const [level, text] of levels)
    svg.append(element("line", {class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level)}),
               element("text", {x: LEFT - 8, y: y(level) + 4, "text-anchor": "end"}, text));
  for (const [bucket, text] of clockTicks(Math.min((width - LEFT - RIGHT) / CLOCK_LABEL_WIDTH, 10))) {
    if (x(bucket) > width - CLOCK_LABEL_WIDTH / 2) break;
    svg.append(element("line", {class: "tick", x1: x(bucket), x2: x(bucket), y1: y(0), y2: y(0) + 5}),
               element("text", {x: x(bucket), y: y(0) + 18, "text-anchor": "middle"}, text));
  }
  return {svg, y};
}
