// Turns a tree of frames with amounts into the boxes of a flame graph, and lays the boxes out.

// A label that is too long for its box loses the `detail` first.
function createFrame(name, detail, flags) {
  return {name, text: name + detail, searchText: (name + detail).toLowerCase(), ...flags};
}

// Reads what page_tree.h describes. A node that `isRest` stands for frames that the page left out.
// In a heap's tree, a frame's function is a type and its file is the name of a field, and
// page_heap.c adds `estimates` and `restName`.
function readTree({files, frames, nodes, estimates = [], restName}, isOfHeap) {
  const REST = 1, estimated = new Set(estimates);
  const named = frames.map(([name, isLibrary, file, line], index) => {
    const flags = {isLibrary, isGroup: index <= REST};
    if (file === undefined) return createFrame(name, "", flags);
    return isOfHeap ? createFrame(files[file], `: ${name}`, flags)
                    : createFrame(name, ` (${files[file]}${line ? `:${line}` : ""})`, flags);
  });
  return nodes.map(([parent, frame], index) => ({parent, frame: named[frame], isEstimate: estimated.has(index),
                                                 isRest: frame === REST || named[frame].text === restName}));
}

const createBox = (parent, frame) =>
  ({parent, frame, total: 0, byFrame: new Map(), foldedFrames: new Set()});

// `amounts` has each node's own amount. With `folds`, a library frame takes in those under it.
function buildBoxes(tree, amounts, folds) {
  const totals = [...amounts];
  for (let i = tree.length - 1; i > 0; i--) totals[tree[i].parent] += totals[i];
  const root = {...createBox(null, tree[0].frame), total: totals[0], isEstimate: tree[0].isEstimate};
  const boxOf = [root], all = [root];
  tree.forEach(({parent, frame, isRest, isEstimate}, i) => {
    if (i === 0 || !totals[i]) return;
    const outer = boxOf[parent];
    if (folds && frame.isLibrary && outer.frame.isLibrary) {
      boxOf[i] = outer;
      outer.foldedFrames.add(frame);
      return;
    }
    if (!outer.byFrame.has(frame)) {
      all.push(createBox(outer, frame));
      outer.byFrame.set(frame, all.at(-1));
    }
    boxOf[i] = outer.byFrame.get(frame);
    boxOf[i].total += totals[i];
    boxOf[i].isEstimate ||= isEstimate;
    outer.hasRest ||= isRest;
  });
  for (const box of all) {
    box.children = [...box.byFrame.values()].sort((a, b) => b.total - a.total);
    // Folding might have joined frames that were left out to this box.
    box.isLowerBound = folds && box.parent && (box.parent.hasRest || box.parent.isLowerBound);
  }
  return all;
}

// The amount under matching frames, each stack counted once. Frames that were left out may match too.
function sumMatches(tree, amounts, matches) {
  const isUnderMatch = [false];
  const sum = {total: 0, isLowerBound: false, isEstimate: false};
  for (let i = 1; i < tree.length; i++) {
    isUnderMatch[i] = isUnderMatch[tree[i].parent] || (!tree[i].isRest && matches(tree[i].frame));
    if (isUnderMatch[i]) {
      sum.total += amounts[i];
      sum.isEstimate ||= tree[i].isEstimate;
    } else {
      sum.isLowerBound ||= tree[i].isRest && amounts[i] > 0;
    }
  }
  return sum;
}

// From the root down to the box.
function pathTo(box) {
  const path = [];
  for (; box; box = box.parent) path.push(box);
  return path.reverse();
}

const NARROWEST_BOX = 1.5, READABLE_BOX = 40, MOST_BOXES = 4000;

// One box for the children that are too narrow to draw. A zoom into it shows them.
function groupNarrowBoxes(parent, children) {
  const frame = createFrame(`(${children.length} narrow)`, "", {isGroup: true});
  return {...createBox(parent, frame), children, isNarrowGroup: true, isLowerBound: children[0].isLowerBound,
          isEstimate: children.some(box => box.isEstimate),
          total: children.reduce((sum, box) => sum + box.total, 0)};
}

// The places of the boxes, row by row. The zoomed box and its callers take the whole width.
function placeBoxes(zoomed, width) {
  const places = pathTo(zoomed).map((box, depth) => ({box, depth, x: 0, width, isOuter: box !== zoomed}));
  places.forEach((place, depth) => { place.above = places[depth - 1]; });
  const widthOf = box => width * box.total / zoomed.total;
  for (let i = places.length - 1, most = i + MOST_BOXES; i < places.length && places.length < most; i++) {
    const above = places[i];
    if (above.box.isNarrowGroup && above.box !== zoomed) continue;
    const boxes = above.box.children.filter(box => widthOf(box) >= NARROWEST_BOX);
    const narrow = above.box.children.slice(boxes.length);
    if (narrow.length) boxes.push(groupNarrowBoxes(above.box, narrow));
    let {x} = above;
    for (const box of boxes.filter(each => widthOf(each) >= NARROWEST_BOX)) {
      places.push({box, above, depth: above.depth + 1, x, width: widthOf(box)});
      x += widthOf(box);
    }
  }
  // Deep, narrow stacks would take most of the height, so they are drawn only after a zoom.
  const deepest = places.findLast(place => place.width >= READABLE_BOX)?.depth ?? 0;
  return places.filter(({depth}) => depth <= deepest + 2);
}

// A label of at most `room` characters. With `keepsMethod`, a function loses its class or module
// first: "…Converter#convert".
function cutLabel({name, text}, room, keepsMethod) {
  const fitting = [text, name].find(each => [...each].length <= room);
  if (fitting !== undefined || room < 3) return fitting ?? "";
  const start = letters => `${letters.slice(0, room - 1).join("")}…`;
  const method = keepsMethod && name.match(/[^#.:/\s]+(\.\(fun\)|\.html|\.erb)*(\(.*\))?$/)?.[0];
  if (!method || name.startsWith("<")) return start([...name]);
  const letters = [...method];
  if (letters.length < room) return `…${[...name].slice(1 - room).join("")}`;
  return letters.length === room ? method : start(letters);
}
