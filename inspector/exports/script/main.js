// Draws each chart into the place that the page has for it.

const CHARTS = {timeline: figure => new Timeline(figure), stacks: drawStacks, sites: drawSites, heap: drawHeap};

// A source may have a finding but not its section, as when a process grows without any pause.
for (const link of document.querySelectorAll("#findings a"))
  if (!document.querySelector(link.hash)) link.remove();

// A finding's link names the measure by which its site ranks first. The page opens with the first.
const findingLinks = [...document.querySelectorAll("#findings a")]
  .filter(link => availableMeasures.includes(link.dataset.measure));
for (const link of findingLinks) link.onclick = () => select({measure: link.dataset.measure, range: null});
selection.measure = findingLinks[0]?.dataset.measure ?? selection.measure;
selection.folds = Boolean(stackTree) && startsFolded();

addSelectionBar();
for (const figure of document.querySelectorAll("figure")) CHARTS[figure.dataset.chart](figure);
