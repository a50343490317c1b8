"use strict";
// Every figure is looked up in the data. Users' text reaches the page through textContent alone.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const distinct = (key) => [...new Set(data.trials.map((trial) => trial[key]))];
const fixed = (value) => (value === null ? "–" : value.toFixed(3));
const short = (value) => String(Number(value.toPrecision(3)));
const show = (id, text) => (byId(id).textContent = text);

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function roundTicks(low, high) {
  const rough = (high - low) / 6;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, k) => (first + k) * step);
}

// Clears an svg, draws its axes, and returns its scales.
function chart(id, xEnd, [low, high], xTitle, yTitle) {
  const svg = byId(id);
  const { width, height } = svg.viewBox.baseVal;
  const [left, right, top, bottom] = [62, width - 14, 10, height - 40];
  const x = (value) => left + ((right - left) * value) / xEnd;
  const y = (value) => bottom - ((bottom - top) * (value - low)) / (high - low);
  const line = (points, style) =>
    add(svg, "polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), class: style });
  const across = (value, style) => line([[0, value], [xEnd, value]], style);
  svg.replaceChildren();
  for (const tick of roundTicks(low, high)) {
    across(tick, "grid");
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  for (const tick of roundTicks(0, xEnd)) {
    add(svg, "text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, short(tick));
  }
  add(svg, "text", { x: x(xEnd / 2), y: height - 6, "text-anchor": "middle" }, xTitle);
  add(svg, "text", { transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle);
  return { svg, x, y, line, across };
}

function drawBars(run, selection, threshold, kindOf) {
  const size = Math.abs(run.W[0]) || 1;
  const range = [1.1 * Math.min(...run.W, -size / 5), 1.05 * Math.max(...run.W, size / 5)];
  const { svg, x, y, across } = chart("bars", run.bars.length, range, "Features, by decreasing |W|", "W");
  const chosen = new Set(selection);
  run.bars.forEach((unit, rank) => {
    const W = run.W[rank];
    const bar = add(svg, "rect", {
      x: x(rank + 0.1),
      width: x(0.8) - x(0),
      y: y(Math.max(W, 0)),
      height: Math.max(1, Math.abs(y(W) - y(0))),
      class: kindOf(unit) + (chosen.has(unit) ? " chosen" : ""),
    });
    add(bar, "title", {}, `${data.names[unit]}: W = ${short(W)}`);
  });
  if (threshold === null) return;
  for (const value of [threshold, -threshold]) if (value > range[0]) across(value, "rule");
}

function drawCurve(name, title, trial, at) {
  const peers = data.trials.filter((each) => each.response === trial.response);
  const end = data.levels.at(-1);
  const top = name === "power" ? 1 : Math.max(end, ...peers.flatMap((each) => each.means.fdr));
  const { svg, x, y, line } = chart(`${name}-curve`, end, [0, top], "Target q", title);
  if (trial.means[name][at] === null) return;
  const points = (each, errors = 0) =>
    data.levels.map((q, k) => {
      const value = each.means[name][k] + errors * each.means[`${name}_se`][k];
      return [q, Math.min(top, Math.max(0, value))];
    });
  line([...points(trial, 2), ...points(trial, -2).reverse()], "band");
  if (name === "fdr") line([[0, 0], [end, end]], "rule");
  for (const each of peers) add(line(points(each), each === trial ? "curve" : "other"), "title", {}, each.method);
  add(svg, "circle", { cx: x(data.levels[at]), cy: y(trial.means[name][at]), r: 5 });
}

function caption(trial, run) {
  const lines = trial.mirrored ? "Dashed lines mark ± the threshold." : "The dashed line marks the threshold.";
  const rule = trial.cutsW ? lines : `Bars are means over the draws. What decides: ${trial.evidence}.`;
  const cut = run.bars.length < data.names.length ? ` The ${run.bars.length} largest are shown.` : "";
  return `${rule}${cut} Sampler: ${trial.sampler}. Statistic: ${trial.statistic}.`;
}

function render() {
  const picked = (key) => distinct(key)[byId(key).selectedIndex];
  const trial = data.trials.find((each) => each.method === picked("method") && each.response === picked("response"));
  const run = trial.runs[byId("run").selectedIndex];
  const at = Number(byId("q").value);
  const [selection, threshold] = [run.selections[run.selection[at]], run.threshold[at]];
  const kindOf = (unit) => (run.signals.includes(unit) ? "signal" : "null");
  byId("q").setAttribute("aria-valuetext", data.levels[at]);
  show("level", data.levels[at]);
  show("threshold-name", trial.cutsW ? "Threshold" : `Threshold (${trial.evidence})`);
  show("threshold", threshold === null ? "∞" : short(threshold));
  show("count", selection.length);
  show("fdp", fixed(run.fdp[at]));
  show("power", fixed(run.power[at]));
  show("caption", caption(trial, run));
  byId("selection").replaceChildren();
  for (const unit of selection) add(byId("selection"), "li", { class: kindOf(unit) }, data.names[unit]);
  drawBars(run, selection, trial.cutsW ? threshold : null, kindOf);
  for (const [name, title] of [["fdr", "FDR"], ["power", "Power"]]) {
    show(`mean-${name}`, `${fixed(trial.means[name][at])} ± ${fixed(trial.means[`${name}_se`][at])}`);
    drawCurve(name, title, trial, at);
  }
}

show("description", data.description);
const choices = { method: distinct("method"), response: distinct("response"), run: data.trials[0].runs.map((_, k) => k + 1) };
for (const [id, labels] of Object.entries(choices)) for (const label of labels) add(byId(id), "option", {}, label);
Object.assign(byId("q"), { max: data.levels.length - 1, value: data.start });
for (const event of ["input", "change"]) document.querySelector(".controls").addEventListener(event, render);
render();
