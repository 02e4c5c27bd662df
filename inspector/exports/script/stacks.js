// The two flame graphs: of the selected measure by stack, and of what retains memory.

const stackTree = data.stacks && readTree(data.stacks);

// Folding starts out on if some stack would not fit in the graph's height.
function startsFolded() {
  const DEEP = 35, depths = [0];
  for (const {parent} of stackTree.slice(1)) depths.push(depths[parent] + 1);
  return depths.some(depth => depth > DEEP) &&
         stackTree.some(({frame}) => !frame.isLibrary && frame.text !== frame.name);
}

function createMeasureSwitch() {
  const choices = availableMeasures.map(measure => {
    const radio = element("input", {type: "radio", name: "measure", value: measure});
    radio.onchange = () => select({measure});
    followSelection(["measure"], () => { radio.checked = measure === selection.measure; });
    return element("label", {}, radio, MEASURES[measure].title);
  });
  return element("div", {class: "switch", role: "radiogroup", "aria-label": "Measure"}, ...choices);
}

function createFoldSwitch() {
  const box = element("input", {type: "checkbox", id: "fold"});
  box.checked = selection.folds;
  box.onchange = () => select({folds: box.checked});
  return element("label", {}, box, "Fold library frames");
}

function drawStacks(figure) {
  const graph = new FlameGraph(figure, stackTree, {
    title: "stacks", keepsMethods: true, controls: [createMeasureSwitch(), createFoldSwitch()],
    legend: "A box's width includes the functions that it calls, which are below it. The program's " +
            "code is orange and libraries are blue, with + where frames are folded."});
  const limits = element("p", {class: "limits"});
  graph.graph.before(limits);
  followSelection(["slot", "range", "measure", "folds"], () => {
    const selected = selectedParts(), amounts = stackTree.map(() => 0);
    for (const {node, figures} of selected.parts) amounts[node] += figures[selection.measure];
    graph.show({...selected, amounts, measure: MEASURES[selection.measure], folds: selection.folds});
    limits.textContent = describeLimits(selected);
  });
}

function drawHeap(figure) {
  const graph = new FlameGraph(figure, readTree(data.heap, true), {
    title: "retained memory",
    legend: "Holders are orange. Below each, in blue, are the fields and types that it retains. The " +
            "total includes the blocks from malloc that no object owns, and any estimates (~) above."});
  graph.show({amounts: data.heap.amounts, measure: {unit: "bytes", mark: ""}, folds: false});
}
