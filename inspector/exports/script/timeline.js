// The timeline's pointer and keys: picking a pause, and selecting a range.

const TIMELINE_HELP = "Click a spike to see its stack, or drag to select a range. With the keyboard, " +
  "the arrows go from spike to spike and Page Up and Page Down go further. Shift with those keys " +
  "selects a range, Enter shows the stack, and Escape clears both.";

const NEAR = 6, WITHIN_REACH = 30, LEAST_DRAG = 5; // pixels

class Timeline {
  constructor(figure) {
    const {day, bucketLength} = data.timeline;
    this.charts = element("div", {class: "charts", tabindex: 0, role: "application",
                                  "aria-label": `Pauses and memory over time. ${TIMELINE_HELP}`});
    this.band = element("div", {class: "band"});
    this.cursorLine = element("div", {class: "cursor"});
    this.pickedMark = element("div", {class: "picked"}, "▼");
    this.details = element("div", {id: "pause", "aria-live": "polite"});
    figure.append(this.charts, this.details, element("figcaption", {},
      `The clock starts on ${day}. Each bar covers ${format(bucketLength, "duration")}, and shows the longest pause ` +
      `that starts in it. ${TIMELINE_HELP}`));
    followSelection(["slot"], () => {
      this.spikes = selectedSpikes();
      this.cursor = longestOf(this.spikes)?.bucket ?? 0;
      this.draw();
      this.pick(null);
    });
    followSelection(["range"], () => this.drawBand(selection.range));
    followSelection(["folds"], () => this.pick(this.picked));
    onWidthChange(this.charts, () => this.draw());
    this.followPointer();
    this.followKeys();
  }

  draw() {
    const lines = selectedLines();
    this.scale = createScale(this.charts.clientWidth);
    this.charts.replaceChildren(
      element("div", {class: "legend"}, element("b", {}, "Pauses")), drawPauses(this.spikes, this.scale),
      ...lines.length ? [drawLegend(lines), drawMemory(lines, this.scale)] : [],
      this.band, this.cursorLine, this.pickedMark);
    this.drawBand(selection.range);
    this.drawMarks();
  }

  drawBand(range) {
    const {bucketsPerSlice, buckets} = data.timeline;
    const edge = slice => this.scale.x(Math.min(slice * bucketsPerSlice, buckets));
    this.band.hidden = !range;
    if (!range) return;
    this.band.style.left = `${edge(range[0])}px`;
    this.band.style.width = `${edge(range[1] + 1) - edge(range[0])}px`;
  }

  drawMarks() {
    this.cursorLine.style.left = `${this.scale.x(this.cursor + 0.5)}px`;
    this.pickedMark.hidden = !this.picked;
    if (this.picked) this.pickedMark.style.left = `${this.scale.x(this.picked.bucket + 0.5)}px`;
  }

  pick(spike) {
    this.picked = spike;
    this.details.replaceChildren(...spike ? drawPause(spike) : []);
    this.drawMarks();
  }

  // The tallest spike that is near a position, or else the nearest that is within reach.
  spikeAt(x) {
    const distance = spike => {
      const [left, right] = spikeEdges(spike, this.scale);
      return Math.max(left - x, x - right, 0);
    };
    const inReach = this.spikes.filter(spike => distance(spike) <= WITHIN_REACH);
    return longestOf(inReach.filter(spike => distance(spike) <= NEAR)) ??
           inReach.sort((a, b) => distance(a) - distance(b))[0];
  }

  spikeAtCursor() {
    return this.spikes.find(spike => spike.bucket === this.cursor);
  }

  moveCursor(bucket, x, y) {
    const {clock, bucketLength} = data.timeline;
    this.cursor = bucket;
    this.drawMarks();
    const spike = this.spikeAtCursor();
    const pause = spike ? [describePause(spike), siteTree[spike.row.site].frame.text]
                        : [`No pause starts at ${formatClock(clock + bucket * bucketLength)}`];
    showTooltip([...pause, ...describeMemory(bucket)], x, y);
  }

  // The slices from one bucket to another.
  rangeBetween(...buckets) {
    return buckets.sort((a, b) => a - b).map(bucket => Math.floor(bucket / data.timeline.bucketsPerSlice));
  }

  // Bytes have no times, so a range turns the graph to a measure that it can narrow.
  selectRange(range) {
    select(MEASURES[selection.measure].isTimed ? {range} : {range, measure: availableMeasures[0]});
  }

  followPointer() {
    let startX = null;
    const xOf = event => event.clientX - this.charts.getBoundingClientRect().left;
    const draggedRange = event => startX !== null && Math.abs(xOf(event) - startX) >= LEAST_DRAG &&
      this.rangeBetween(this.scale.bucketAt(startX), this.scale.bucketAt(xOf(event)));
    this.charts.onpointerdown = event => {
      if (event.button !== 0) return;
      startX = xOf(event);
      this.charts.setPointerCapture(event.pointerId);
    };
    this.charts.onpointermove = event => {
      const range = draggedRange(event), x = xOf(event);
      this.drawBand(range || selection.range);
      const spike = range ? null : this.spikeAt(x);
      this.moveCursor(spike?.bucket ?? this.scale.bucketAt(x), event.clientX, event.clientY);
    };
    this.charts.onpointerup = event => {
      const range = draggedRange(event);
      if (range) this.selectRange(range);
      else if (startX !== null) this.pick(this.spikeAt(xOf(event)));
      startX = null;
    };
    this.charts.onpointercancel = () => {
      startX = null;
      this.drawBand(selection.range);
    };
    this.charts.onpointerleave = this.charts.onblur = hideTooltip;
  }

  followKeys() {
    const last = data.timeline.buckets - 1, page = Math.ceil(last / 10);
    let anchor = null; // the bucket in which Shift began a range
    const goTo = (bucket, {shiftKey}) => {
      anchor = !shiftKey ? null : selection.range && anchor !== null ? anchor : this.cursor;
      const {left, top} = this.charts.getBoundingClientRect();
      if (shiftKey) this.selectRange(this.rangeBetween(anchor, bucket));
      this.moveCursor(bucket, left + this.scale.x(bucket), top + TOP + PLOT);
    };
    handleKeys(this.charts, {
      ArrowLeft: event => goTo(this.spikes.findLast(({bucket}) => bucket < this.cursor)?.bucket ?? 0, event),
      ArrowRight: event => goTo(this.spikes.find(({bucket}) => bucket > this.cursor)?.bucket ?? last, event),
      PageUp: event => goTo(Math.max(this.cursor - page, 0), event),
      PageDown: event => goTo(Math.min(this.cursor + page, last), event),
      Home: event => goTo(0, event),
      End: event => goTo(last, event),
      Enter: () => this.pick(this.spikeAtCursor() ?? this.spikeAt(this.scale.x(this.cursor))),
      Escape: () => {
        this.pick(null);
        select({range: null});
        hideTooltip();
      },
    });
    this.charts.onfocus = () => {
      if (this.charts.matches(":focus-visible")) goTo(this.cursor, {});
    };
  }
}
