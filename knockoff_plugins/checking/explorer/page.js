"use strict";
// Every figure is looked up in the data. Users' text reaches the page through textContent alone.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const distinct = (key) => [...new Set(data.trials.map((trial) => trial[key]))];
const fixed = (value) => (value === null ? "–" : value.toFixed(3));
const short = (value) => String(Number(value.toPrecision(3)));
const show = (id, text) => (byId(id).textContent = text);
const SVG = byId("bars").namespaceURI;
// Okabe and Ito's colours, and dashes for those who cannot tell them apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"];
// The rank of the bar whose name is shown, and the function that finds the bar at a pixel.
let pointed = 0;
let rankAt = () => 0;

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function roundTicks(low, high, pixels) {
  const rough = (high - low) / Math.max(3, pixels / 55);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, k) => (first + k) * step);
}

// Clears an svg, draws its axes at its size on the screen, so that no text shrinks, and returns its scales.
function chart(id, xEnd, [low, high], xTitle, yTitle) {
  const svg = byId(id);
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [54, width - 14, 10, height - 40];
  const x = (value) => left + ((right - left) * value) / xEnd;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const line = (points, kind, pen = {}) =>
    add(svg, "polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), class: kind, ...pen });
  const across = (value, kind) => line([[0, value], [xEnd, value]], kind);
  svg.replaceChildren();
  for (const tick of roundTicks(low, high, 1.5 * height)) {
    across(tick, "grid");
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  for (const tick of roundTicks(0, xEnd, width - left)) {
    add(svg, "text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, short(tick));
  }
  add(svg, "text", { x: x(xEnd / 2), y: height - 6, "text-anchor": "middle" }, xTitle);
  add(svg, "text", { transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle);
  return { svg, x, y, line, across };
}

function penOf(trial) {
  const k = distinct("method").indexOf(trial.method);
  return { color: COLOURS[k % COLOURS.length], "stroke-dasharray": DASHES[k % DASHES.length] };
}

function drawTable(peers, at) {
  byId("methods").replaceChildren();
  for (const trial of peers) {
    const row = add(byId("methods"), "tr", {});
    add(add(row, "th", { scope: "row" }, trial.method), "small", {}, trial.parts);
    const [fdr] = ["fdr", "power"].map((name) =>
      add(row, "td", {}, `${fixed(trial.means[name][at])} ±\u00a0${fixed(trial.means[`${name}_se`][at])}`),
    );
    if (trial.above[at]) add(fdr, "strong", {}, "above target");
    add(row, "td", {}, trial.means.selected[at].toFixed(1));
  }
}

function drawLegend(peers) {
  byId("legend").replaceChildren();
  for (const trial of peers) {
    const item = add(byId("legend"), "li", {});
    const key = add(item, "svg", { width: 30, height: 10, "aria-hidden": true });
    add(key, "polyline", { points: "0,5 30,5", class: "curve", ...penOf(trial) });
    item.append(trial.method);
  }
}

function drawCurves(name, title, peers, trial, at) {
  const end = data.levels.at(-1);
  const top = name === "power" ? 1 : Math.max(end, ...peers.flatMap((each) => each.means.fdr));
  const { svg, x, y, line } = chart(`${name}-curve`, end, [0, top], "Target q", title);
  if (trial.means[name][at] === null) return;
  const points = (each, errors = 0) =>
    data.levels.map((q, k) => {
      const value = each.means[name][k] + errors * each.means[`${name}_se`][k];
      return [q, Math.min(top, Math.max(0, value))];
    });
  line([...points(trial, 2), ...points(trial, -2).reverse()], "band", penOf(trial));
  if (name === "fdr") line([[0, 0], [end, end]], "cursor");
  for (const each of peers) {
    line(points(each), "curve", penOf(each));
    add(svg, "circle", { cx: x(data.levels[at]), cy: y(each.means[name][at]), r: 4, ...penOf(each) });
  }
}

function drawBars(trial, run, selection, threshold, kindOf) {
  const size = Math.max(...run.W.map(Math.abs)) || 1;
  const range = [1.1 * Math.min(...run.W, -size / 10), 1.05 * Math.max(...run.W, size / 10)];
  const { svg, x, y, line, across } = chart("bars", run.bars.length, range, "Features, by rank", "W");
  const chosen = new Set(selection);
  const describe = (rank) => `${data.names[run.bars[rank]]}: W = ${short(run.W[rank])}`;
  run.bars.forEach((unit, rank) => {
    const W = run.W[rank];
    const bar = add(svg, "rect", {
      x: x(rank + 0.1),
      width: x(0.8) - x(0),
      y: y(Math.max(W, 0)),
      height: Math.max(1, Math.abs(y(W) - y(0))),
      class: kindOf(unit) + (chosen.has(unit) ? " chosen" : ""),
    });
    add(bar, "title", {}, describe(rank));
  });
  const cuts = threshold === null || !trial.cutsW ? [] : [threshold, ...(trial.mirrored ? [-threshold] : [])];
  for (const value of cuts) if (value > range[0]) across(value, "rule");
  pointed = Math.min(Math.max(pointed, 0), run.bars.length - 1);
  rankAt = (pixel) => Math.floor((pixel - x(0)) / (x(1) - x(0)));
  line(range.map((value) => [pointed + 0.5, value]), "cursor");
  const unit = run.bars[pointed];
  show("bar", `${describe(pointed)}; ${kindOf(unit)}, ${chosen.has(unit) ? "selected" : "not selected"}`);
}

function caption(trial, run) {
  const lines = trial.mirrored ? "Dashed lines mark ± the threshold." : "The dashed line marks the threshold.";
  const rule = trial.cutsW ? `Bars are: ${trial.evidence}. ${lines}` : `What decides is not W, but: ${trial.evidence}.`;
  return rule + (run.bars.length < data.names.length ? ` The first ${run.bars.length} are shown.` : "");
}

function drawRun(trial, run, at) {
  const [selection, threshold] = [run.selections[run.selection[at]], run.threshold[at]];
  const kindOf = (unit) => (run.signals.includes(unit) ? "signal" : "null");
  show("threshold-name", trial.cutsW ? "Threshold" : `Threshold (${trial.evidence})`);
  show("threshold", threshold === null ? "∞" : short(threshold));
  show("count", selection.length);
  show("fdp", fixed(run.fdp[at]));
  show("power", fixed(run.power[at]));
  show("caption", caption(trial, run));
  byId("selection").replaceChildren();
  for (const unit of selection) add(byId("selection"), "li", { class: kindOf(unit) }, data.names[unit]);
  drawBars(trial, run, selection, threshold, kindOf);
}

function render() {
  const picked = (key) => distinct(key)[byId(key).selectedIndex];
  const peers = data.trials.filter((each) => each.response === picked("response"));
  const trial = peers.find((each) => each.method === picked("method"));
  const at = Number(byId("q").value);
  byId("q").setAttribute("aria-valuetext", data.levels[at]);
  show("level", data.levels[at]);
  drawTable(peers, at);
  drawLegend(peers);
  drawCurves("fdr", "FDR", peers, trial, at);
  drawCurves("power", "Power", peers, trial, at);
  drawRun(trial, trial.runs[byId("run").selectedIndex], at);
}

function pointAt(rank) {
  if (rank === pointed) return;
  pointed = rank;
  render();
}

function onKey(event) {
  const rank = { ArrowLeft: pointed - 1, ArrowRight: pointed + 1, Home: 0, End: Infinity }[event.key];
  if (rank === undefined) return;
  event.preventDefault();
  pointAt(rank);
}

show("description", data.description);
for (const remark of data.remarks) add(byId("remarks"), "p", {}, remark);
const choices = { method: distinct("method"), response: distinct("response"), run: data.trials[0].runs.map((_, k) => k + 1) };
for (const [id, labels] of Object.entries(choices)) for (const label of labels) add(byId(id), "option", {}, label);
Object.assign(byId("q"), { max: data.levels.length - 1, value: data.start });
// On going back to the page, a browser may restore the controls without telling them.
for (const event of ["input", "change", "resize", "pageshow"]) addEventListener(event, render);
for (const event of ["pointerdown", "pointermove"]) {
  byId("bars").addEventListener(event, ({ clientX }) => pointAt(rankAt(clientX - byId("bars").getBoundingClientRect().left)));
}
byId("bars").addEventListener("keydown", onKey);
render();
