// The details and the stack of the pause that was picked on the timeline.

function describePause({duration, start}) {
  return `A pause of ${formatMeasure(duration, MEASURES.time)} at ${formatClock(data.timeline.clock + start)}`;
}

// The frames of a node's stack, the innermost first.
function framesOf(node) {
  const frames = [];
  for (; node; node = stackTree[node].parent) frames.push(stackTree[node].frame);
  return frames;
}

// A folded run of library frames shows its outermost frame, which the program called.
function drawFrames(frames) {
  const items = [];
  let folded = 0;
  frames.forEach((frame, depth) => {
    if (selection.folds && frame.isLibrary && frames[depth + 1]?.isLibrary) {
      folded++;
      return;
    }
    items.push(element("li", {value: depth, class: frame.isLibrary ? "library" : ""},
                       frame.text + (folded ? `, and ${plural(folded, "library frame")} inside it` : "")));
    folded = 0;
  });
  return element("ol", {"aria-label": "The pause's stack, with the innermost frame first"}, ...items);
}

function drawPause(spike) {
  const {row, pauses, phase, cause, pid, thread} = spike;
  const facts = Object.entries({Phase: phase, Cause: cause, Process: pid, Thread: thread})
    .filter(([, value]) => value);
  const interval = format(data.timeline.bucketLength, "duration");
  const others = pauses === 1 ? "" : ` It is the longest of ${pauses} pauses that start within ${interval}.`;
  const cut = stackTree[row.node].isRest ? " To stay small, the page lacks the inner frames of this stack." : "";
  return [element("h3", {}, `${describePause(spike)} in ${siteTree[row.site].frame.text}`),
          element("p", {}, `${facts.map(fact => fact.join(": ")).join(". ")}.${others}${cut}`),
          drawFrames(framesOf(row.node))];
}
