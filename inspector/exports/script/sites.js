// The table of sites, summed from the same parts as the flame graph and ranked by the same measure.

const siteTree = data.sites && readTree(data.sites);

const SITE_COLUMNS = {
  ...MEASURES,
  longest: {...MEASURES.time, title: "Longest"},
  major: {...MEASURES.collections, title: "Major"},
  samples: {title: "Samples", unit: "count", mark: ""},
};

function sumBySite(parts) {
  const sites = new Map();
  for (const {site, figures} of parts) {
    if (!sites.has(site)) sites.set(site, {site, ...namedFigures([])});
    const sums = sites.get(site);
    for (const name of FIGURES)
      sums[name] = name === "longest" ? Math.max(sums[name], figures[name]) : sums[name] + figures[name];
  }
  return [...sites.values()];
}

// The selected measure comes first, and then the other figures of its kind.
function siteColumns() {
  const {measure} = selection;
  const others = MEASURES[measure].isTimed ? ["time", "longest", "collections", "major"]
    : [...availableMeasures.filter(name => !MEASURES[name].isTimed), "samples"];
  return [measure, "share", ...others.filter(name => name !== measure)];
}

const columnHeading = column => SITE_COLUMNS[column]?.title.toLowerCase() ?? column;

function drawSiteRow(sums, total, {isPartial, lacksEvents}) {
  const text = column => column === "share"
    ? formatShare(sums[selection.measure], total, lacksEvents ? ESTIMATE : isPartial ? LOWER_BOUND : "")
    : formatMeasure(sums[column], SITE_COLUMNS[column], isPartial);
  const doubt = sums.inexact && MEASURES[selection.measure].isTimed
    ? ` [${plural(sums.inexact, "collection")} may be due to other code]` : "";
  return element("tr", {},
    ...siteColumns().map(column =>
      element("td", {class: "right", "data-heading": columnHeading(column)}, text(column))),
    element("td", {class: "name"}, siteTree[sums.site].frame.text + doubt));
}

function drawSites(figure) {
  let showsAll = data.siteLimit === 0;
  const table = element("table", {}), limits = element("p", {class: "limits"});
  const more = button("more", "", () => {
    showsAll = !showsAll;
    draw();
  });
  figure.append(limits, element("div", {class: "table"}, table), more,
                element("figcaption", {}, "A site is the innermost line of the program's own code on a stack."));

  function draw() {
    const selected = selectedParts(), {measure} = selection;
    const ownFigures = MEASURES[measure].isTimed ? ["time", "collections"] : [measure];
    const sites = sumBySite(selected.parts).filter(sums => ownFigures.some(name => sums[name]))
      .sort((a, b) => b[measure] - a[measure] || b.time - a.time);
    const total = sites.reduce((sum, sums) => sum + sums[measure], 0);
    table.replaceChildren(
      element("caption", {}, `${MEASURES[measure].title}: ` +
        `${formatMeasure(total, MEASURES[measure], selected.lacksEvents)} in all`),
      element("tr", {}, ...siteColumns().map(column => element("th", {class: "right"}, columnHeading(column))),
              element("th", {}, "site")),
      ...sites.slice(0, showsAll ? undefined : data.siteLimit).map(sums => drawSiteRow(sums, total, selected)));
    limits.textContent = describeLimits(selected);
    more.hidden = !data.siteLimit || sites.length <= data.siteLimit;
    more.textContent = showsAll ? `Show the first ${data.siteLimit}` : `Show all ${sites.length} rows`;
  }
  followSelection(["slot", "range", "measure"], draw);
}
