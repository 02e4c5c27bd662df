// A flame graph with its search and zoom. The whole graph is one tab stop, with a cursor inside.

const ROW_HEIGHT = 19, CHARACTER_WIDTH = 7.3;
const FLAME_HELP = "Click a box to zoom. With the keyboard, the arrows move, Enter zooms and Escape " +
                   "goes back. Enter in the search zooms to the widest match.";

function frameColour({text, isLibrary, isGroup}) {
  if (isGroup) return "#cdd2da";
  const hash = [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 1009, 0);
  return isLibrary ? `hsl(${200 + hash % 25} 45% ${76 + hash % 9}%)`
                   : `hsl(${14 + hash % 30} 92% ${66 + hash % 9}%)`;
}

class FlameGraph {
  // `tree` is from readTree. `controls` are further elements for the bar above the graph.
  constructor(figure, tree, {title, legend, keepsMethods, controls = []}) {
    Object.assign(this, {tree, keepsMethods});
    this.search = element("input", {type: "search", placeholder: "Search", "aria-label": `Search ${title}`});
    this.matched = element("output", {class: "matched"});
    this.back = button("back", "← Show all", () => this.zoomAndFocus(this.root));
    this.zoomText = element("span", {class: "zoomed"});
    this.graph = element("div", {class: "frames", tabindex: 0, role: "application",
                                 "aria-label": `Flame graph of ${title}. ${FLAME_HELP}`});
    figure.append(element("div", {class: "controls"}, ...controls, this.search, this.matched),
                  element("div", {class: "zoom"}, this.back, this.zoomText), this.graph,
                  element("figcaption", {}, `${legend} ${FLAME_HELP}`));
    this.followPointer();
    this.followKeys();
    handleKeys(figure, {Escape: () => this.goBack()});
    onWidthChange(this.graph, () => this.draw());
  }

  // `view` has amounts, measure and folds, and may have isPartial and lacksEvents (see selectedParts).
  // The zoom stays if the new graph has the same stack.
  show(view) {
    const frames = pathTo(this.zoomed).slice(1).map(box => box.frame);
    this.view = view;
    this.boxes = buildBoxes(this.tree, view.amounts, view.folds);
    this.root = this.boxes[0];
    this.zoom(frames.reduce((box, frame) => box?.byFrame.get(frame), this.root) ?? this.root);
  }

  zoom(box) {
    this.zoomed = this.cursor = box;
    this.draw();
    this.graph.scrollTop = (pathTo(box).length - 4) * ROW_HEIGHT;
  }

  zoomAndFocus(box) {
    this.zoom(box);
    this.graph.focus({preventScroll: true});
    if (this.graph.matches(":focus-visible")) this.moveCursor(box);
  }

  // Escape first clears the search that it is pressed in, and otherwise ends the zoom.
  goBack() {
    if (document.activeElement === this.search && this.search.value) {
      this.search.value = "";
      this.draw();
    } else {
      this.zoomAndFocus(this.root);
    }
  }

  matchesFrame = frame => frame.searchText.includes(this.search.value.toLowerCase());

  matchesBox(box) {
    if (this.search.value === "") return false;
    if (box.isNarrowGroup) return box.children.some(child => this.matchesBox(child));
    return !box.frame.isGroup && [box.frame, ...box.foldedFrames].some(this.matchesFrame);
  }

  // `part` is a box, or the sum of the matches.
  // The share of a total that lacks events is no bound, so it is marked as an estimate.
  describeAmount(part) {
    const {isPartial, lacksEvents} = this.view;
    const isBound = part.isLowerBound || isPartial;
    return `${this.formatTotal(part, isBound)}, ` +
           formatShare(part.total, this.root.total, lacksEvents ? ESTIMATE : isBound ? LOWER_BOUND : "");
  }

  formatTotal({total, isEstimate}, isLowerBound) {
    const {measure} = this.view;
    return formatMeasure(total, isEstimate ? {...measure, mark: ESTIMATE} : measure, isLowerBound);
  }

  describeBox(box) {
    const folded = box.foldedFrames.size;
    return [box.frame.text,
            box === this.root ? this.formatTotal(box, this.view.lacksEvents) : this.describeAmount(box),
            ...folded ? [`with ${plural(folded, "more library frame")} folded into it`] : []];
  }

  drawBox({box, depth, x, width, isOuter}) {
    const prefix = box.foldedFrames.size && width >= 2 * READABLE_BOX ? "+ " : "";
    const room = Math.floor((width - 6) / CHARACTER_WIDTH) - prefix.length;
    return element("g", {class: `${isOuter ? "outer" : ""} ${this.matchesBox(box) ? "match" : ""}`,
                         transform: `translate(${x} ${depth * ROW_HEIGHT})`},
                   element("rect", {width: width - 0.7, height: ROW_HEIGHT - 1, fill: frameColour(box.frame)}),
                   element("text", {x: 3, y: 13}, prefix + cutLabel(box.frame, room, this.keepsMethods)));
  }

  draw() {
    const width = Math.max(this.graph.clientWidth, READABLE_BOX);
    this.places = placeBoxes(this.zoomed, width);
    const svg = element("svg", {width, height: (this.places.at(-1).depth + 1) * ROW_HEIGHT});
    for (const place of this.places) place.element = svg.appendChild(this.drawBox(place));
    this.graph.replaceChildren(svg);
    this.graph.classList.toggle("searched", this.search.value !== "");
    if (!this.placeOf(this.cursor)) this.cursor = this.zoomed;
    this.placeOf(this.cursor).element.classList.add("cursor");
    this.back.hidden = this.zoomed === this.root;
    this.zoomText.textContent = this.describeBox(this.zoomed).slice(0, 2).join(": ");
    const matches = sumMatches(this.tree, this.view.amounts, this.matchesFrame);
    this.matched.textContent = this.search.value ? `Matched: ${this.describeAmount(matches)}` : "";
    hideTooltip();
  }

  placeOf(box) {
    return this.places.find(place => place.box === box);
  }

  followPointer() {
    const boxAt = event => this.places.find(place => place.element === event.target.parentNode)?.box;
    this.graph.onpointermove = event => {
      const box = boxAt(event);
      if (box) showTooltip(this.describeBox(box), event.clientX, event.clientY);
      else hideTooltip();
    };
    this.graph.onpointerleave = this.graph.onblur = hideTooltip;
    this.graph.onclick = event => {
      const box = boxAt(event);
      if (box) this.zoom(box);
    };
  }

  moveCursor(box) {
    const place = this.placeOf(box);
    if (!place) return;
    this.placeOf(this.cursor).element.classList.remove("cursor");
    this.cursor = box;
    place.element.classList.add("cursor");
    place.element.scrollIntoView({block: "nearest"});
    const {left, bottom} = place.element.getBoundingClientRect();
    showTooltip(this.describeBox(box), left, bottom - 8);
  }

  followKeys() {
    const beside = step => {
      const place = this.placeOf(this.cursor), other = this.places[this.places.indexOf(place) + step];
      return other?.depth === place.depth ? other.box : this.cursor;
    };
    const zoomToCursor = () => this.zoomAndFocus(this.cursor);
    handleKeys(this.graph, {
      ArrowLeft: () => this.moveCursor(beside(-1)),
      ArrowRight: () => this.moveCursor(beside(1)),
      ArrowUp: () => this.moveCursor(this.placeOf(this.cursor).above?.box),
      ArrowDown: () => this.moveCursor(this.places.find(({above}) => above?.box === this.cursor)?.box),
      Home: () => this.moveCursor(this.zoomed),
      Enter: zoomToCursor,
      " ": zoomToCursor,
    });
    this.graph.onfocus = () => {
      if (this.graph.matches(":focus-visible")) this.moveCursor(this.cursor);
    };
    this.search.oninput = () => this.draw();
    handleKeys(this.search, {Enter: () => {
      const [widest] = this.boxes.filter(box => this.matchesBox(box)).sort((a, b) => b.total - a.total);
      if (widest) this.zoomAndFocus(widest);
    }});
  }
}
