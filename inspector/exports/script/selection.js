// The page's data, and the process, range and measure that the reader has selected in it.

const data = JSON.parse(document.getElementById("data").textContent);

// In the order of enum figure in page_stacks.h.
const FIGURES = ["pauses", "time", "longest", "collections", "major", "inexact", "allocated", "promoted",
                 "live", "samples"];
const LOWER_BOUND = ">=", ESTIMATE = "~";

const MEASURES = {
  time: {title: "Pause time", unit: "duration", mark: data.timeMark, isTimed: true},
  collections: {title: "Collections", unit: "count", mark: "", isTimed: true},
  allocated: {title: "Allocated bytes", unit: "bytes", mark: data.bytesMark},
  promoted: {title: "Promoted bytes", unit: "bytes", mark: data.bytesMark},
  live: {title: "Live bytes", unit: "bytes", mark: data.bytesMark},
};

const namedFigures = list => Object.fromEntries(FIGURES.map((name, i) => [name, list[i] ?? 0]));

// page_stacks.h describes the rows, and page_timeline.c the cells. Both are "parts" here.
const rows = (data.rows ?? []).map(([slot, node, site, ...figures], index) =>
  ({slot, node, site, isOtherStacks: index < data.slots.length, figures: namedFigures(figures)}));
const cells = (data.timeline?.cells ?? []).map(([row, slice, ...figures]) =>
  ({...rows[row], slice, figures: namedFigures(figures)}));

const availableMeasures = Object.keys(MEASURES).filter(name => rows.some(row => row.figures[name]));

const selection = {
  slot: null,  // null for all processes
  range: null, // the first and last slice, or null for the whole recording
  measure: availableMeasures[0] ?? "collections",
  folds: false, // whether a run of library frames is shown as one
};

const selectionListeners = [];

// Calls `listener` now, and whenever one of those members of the selection is set.
function followSelection(members, listener) {
  selectionListeners.push({members, listener});
  listener();
}

function select(changes) {
  Object.assign(selection, changes);
  for (const {members, listener} of selectionListeners)
    if (members.some(member => member in changes)) listener();
}

const isInSelectedProcess = ({slot}) => selection.slot === null || slot === selection.slot;

// In a range, one stack's figures are lower bounds if some events are not kept by stack.
function selectedParts() {
  const {range} = selection;
  if (!range || !MEASURES[selection.measure].isTimed) return {parts: rows.filter(isInSelectedProcess)};
  const parts = cells.filter(cell =>
    isInSelectedProcess(cell) && cell.slice >= range[0] && cell.slice <= range[1]);
  const {lacksEvents} = data.timeline;
  return {parts, lacksEvents, isPartial: lacksEvents || parts.some(part => part.isOtherStacks)};
}

function formatMeasure(amount, {unit, mark}, isLowerBound) {
  return `${isLowerBound && mark !== LOWER_BOUND ? LOWER_BOUND : ""}${mark}${format(amount, unit)}`;
}

function describeRange() {
  if (!selection.range) return "the whole recording";
  const {clock, bucketLength, buckets, bucketsPerSlice} = data.timeline;
  const start = slice => formatClock(clock + Math.min(slice * bucketsPerSlice, buckets) * bucketLength);
  return `${start(selection.range[0])} to ${start(selection.range[1] + 1)}`;
}

// Says how the figures fall short of the selected range, or returns "".
function describeLimits({lacksEvents, isPartial}) {
  if (selection.range && !MEASURES[selection.measure].isTimed)
    return "Samples of allocations have no times, so this shows the whole recording, not the range.";
  if (lacksEvents)
    return `Some events were lost, so the figures of a range are lower bounds (${LOWER_BOUND}).`;
  return !isPartial ? "" : "To stay small, the page keeps the times of only the costliest stacks. The " +
    `rest are under (other stacks), so in a range a name's figures are lower bounds (${LOWER_BOUND}).`;
}

function createProcessChooser() {
  const chooser = element("select", {id: "process"}, element("option", {}, "all"),
                          ...data.slots.map(({title}) => element("option", {}, title)));
  chooser.onchange = () => {
    select({slot: chooser.selectedIndex ? chooser.selectedIndex - 1 : null});
    for (const counters of document.querySelectorAll("#counters > details"))
      counters.open = Number(counters.dataset.slot) === selection.slot;
  };
  return element("label", {}, "Process ", chooser);
}

function createRangeDisplay() {
  const text = element("b", {id: "range"});
  const clear = button("clear", "Clear range", () => {
    select({range: null});
    document.querySelector("#timeline .charts").focus({preventScroll: true});
  });
  followSelection(["range"], () => {
    text.textContent = describeRange();
    clear.hidden = !selection.range;
  });
  return element("span", {}, "Range: ", text, " ", clear);
}

// The bar stays in view over the sections that follow the selection.
function addSelectionBar() {
  const sections = document.querySelectorAll("#timeline, #stacks, #sites");
  const controls = [...data.slots.length > 1 ? [createProcessChooser()] : [],
                    ...data.timeline ? [createRangeDisplay()] : []];
  if (!sections.length || !controls.length) return;
  const group = element("div", {class: "selected"}, element("div", {id: "selection"}, ...controls));
  sections[0].before(group);
  group.append(...sections);
}
