// One histogram of the explorer, as SVG. Every text goes in as text.
const MOVED = "#D55E00", LEFT_OUT = "#999999";
const WIDTH = 440, HEIGHT = 400, LEFT = 64, RIGHT = 430, PANELS = [[6, 246], [256, 356]];

function element(parent, tag, attributes, text) {
  const made = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  if (text !== undefined) made.textContent = text;
  return made;
}

// An axis label of the pieces that labels.py makes. Each `dy` counts from the piece before.
function label(svg, attributes, pieces) {
  const made = element(svg, "text", { class: "label", ...attributes });
  const drop = (tag) => ({ sub: 3, sup: -5 })[tag] ?? 0;
  pieces.forEach(([tag, text], i) => element(made, "tspan", { class: tag, dy: drop(tag) - drop(pieces[i - 1]?.[0]) }, text));
}

const digits = (x, count) => Number(x.toPrecision(count));

// The least of 1, 2 or 5 times a power of ten that reaches x.
function roundStep(x) {
  const power = 10 ** Math.floor(Math.log10(x));
  return digits([1, 2, 5, 10].find((k) => k * power >= x * (1 - 1e-9)) * power, 1);
}

function tickText(x) {
  if (!x || (Math.abs(x) >= 1e-3 && Math.abs(x) < 1e5)) return String(x).replace("-", "−");
  const [front, power] = x.toExponential().split("e");
  const raised = [...String(Number(power))].map((c) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[c] ?? "⁻").join("");
  return `${front === "1" ? "" : front.replace("-", "−") + "×"}10${raised}`;
}

// An axis from low to high, drawn from one pixel to another, with round ticks.
function axisOf(low, high, log, from, to, most) {
  const scaled = log ? (x) => (x <= 0 ? -Infinity : Math.log10(x)) : (x) => x, [a, b] = [low, high].map(scaled);
  const multiples = (step, first, last) => {
    const k = Math.ceil(first / step - 1e-9), length = Math.floor(last / step + 1e-9) - k + 1;
    return Array.from({ length }, (_, i) => digits((k + i) * step, 12));
  };
  let ticks = multiples(roundStep((high - low) / most), low, high);
  if (log && b - a > 2.3) ticks = multiples(Math.ceil((b - a) / most), a, b).map((k) => Number(`1e${k}`));
  else if (log && b - a > 0.9) {
    ticks = multiples(1, a - 1, b).flatMap((k) => [1, 2, 5].map((m) => Number(`${m}e${k}`)));
    ticks = ticks.filter((x) => low <= x && x <= high);
  }
  const share = (x) => (scaled(x) - a) / (b - a);
  return { ticks, share, place: (x) => from + Math.min(Math.max(share(x), 0), 1) * (to - from) };
}

// A log scale suits positive data that Rivet draws so, or that span a wide range.
function wantsLog(h) {
  const data = h.value, positive = data.filter((x) => x > 0);
  return positive.length > 1 && !data.some((x) => x < 0) && (h.logY ?? Math.max(...positive) > 50 * Math.min(...positive));
}

// The axes follow the data and the best fit, so they keep still while a slider moves.
function axesOf(h, bins, log) {
  const ends = bins.flatMap((b) => [h.value[b], h.best[b], ...(log ? [] : [-1, 1].map((s) => h.value[b] + s * h.error[b]))]);
  const seen = ends.filter((x) => Number.isFinite(x) && (!log || x > 0)), least = Math.min(...seen), most = Math.max(...seen);
  const pad = 0.15 * (most - least) + 0.05 * Math.abs(most) || 1;
  const range = log ? [least / 2, most * 2] : [least < 0 ? least - pad : Math.max(least - pad, 0), most + pad];
  const misses = bins.map((b) => Math.abs(h.best[b] / h.value[b] - 1)).filter(Number.isFinite).sort((x, y) => x - y);
  const reach = 1.15 * ([0.2, 0.5].find((x) => x > 2 * misses[Math.floor(0.85 * misses.length)]) ?? 1);
  const last = Math.max(...h.high);
  const first = h.logX ? Math.min(...h.low.map((x, b) => (x > 0 ? x : h.high[b] / 2)).filter((x) => x > 0)) : Math.min(...h.low);
  return [
    axisOf(first, last, h.logX, LEFT, RIGHT, 7),
    axisOf(...range, log, PANELS[0][1], PANELS[0][0], 7),
    axisOf(1 - reach, 1 + reach, false, PANELS[1][1], PANELS[1][0], 5),
  ];
}

// `y` is the prediction in the bins of `h`, and `looks` are those of its layers.
function draw(svg, looks, h, y, log) {
  const bins = [...h.names.keys()];
  const [x, ...ups] = axesOf(h, bins, log && bins.some((b) => h.value[b] > 0));
  const left = (b) => x.place(h.low[b]), right = (b) => x.place(h.high[b]);
  const middle = (b) => (left(b) + right(b)) / 2, add = (...what) => element(svg, ...what);
  const fitted = (b) => h.terms[b] >= 0;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.setAttribute("aria-label", h.name);
  const named = h.labels && bins.length <= 12;
  const ticks = named ? bins.map((b, i) => [middle(b), h.labels[i].slice(0, 54 / bins.length)]) : x.ticks.map((t) => [x.place(t), tickText(t)]);

  ups.forEach((up, isRatio) => {
    const [top, bottom] = PANELS[isRatio];
    const of = (value, b) => (isRatio ? (h.value[b] ? value / h.value[b] : NaN) : value);
    const height = (value, b) => up.place(of(value, b));
    const beyond = (value, b) => (up.share(of(value, b)) > 1) - (up.share(of(value, b)) < 0);
    const known = (values) => bins.filter((b) => !Number.isNaN(of(values[b], b)));
    const steps = (values, wanted, look) => {
      const inside = known(values).filter((b) => wanted(b) && !beyond(values[b], b));
      const joined = (b, i) => i && Math.abs(right(inside[i - 1]) - left(b)) < 0.01;
      add("path", { d: inside.map((b, i) => `${joined(b, i) ? "L" : "M"}${left(b)},${height(values[b], b)}H${right(b)}`).join(""), fill: "none", ...look });
    };
    for (const b of bins.filter((b) => !fitted(b)))
      add("rect", { class: "left-out", x: left(b), y: top, width: right(b) - left(b), height: bottom - top });
    for (const layer of h.layers.map((values, k) => ({ ...looks[k], ...values })).filter((x) => x.shown)) {
      const banded = layer.low && layer.high ? known(layer.low).filter((b) => !Number.isNaN(layer.high[b])) : [];
      const boxes = banded.map((b) => `M${left(b)},${height(layer.low[b], b)}H${right(b)}V${height(layer.high[b], b)}H${left(b)}Z`);
      add("path", { class: "band", d: boxes.join(""), fill: layer.colour, opacity: layer.hatch ? 0.2 : layer.alpha });
      if (layer.line) steps(layer.line, () => true, { stroke: layer.colour, "stroke-dasharray": layer.dash === "-" ? "" : "4 3" });
    }
    if (isRatio) add("path", { d: `M${LEFT},${up.place(1)}H${RIGHT}`, stroke: "black", "stroke-width": 0.5 });
    steps(y, fitted, { class: "moved", stroke: MOVED, "stroke-width": 2 });
    steps(y, (b) => !fitted(b), { stroke: LEFT_OUT, "stroke-width": 2 });
    for (const b of known(h.value)) {
      const [value, error, colour] = [h.value[b], h.error[b], fitted(b) ? "black" : LEFT_OUT];
      add("path", { d: `M${middle(b)},${height(value - (error || 0), b)}V${height(value + (error || 0), b)}`, stroke: colour });
      if (!beyond(value, b)) add("circle", { cx: middle(b), cy: height(value, b), r: 2.2, fill: colour });
    }
    let free = -Infinity; // where the next number has room
    for (const b of known(y).filter((b) => beyond(y[b], b))) {
      const side = beyond(y[b], b), tip = side > 0 ? top : bottom, fill = fitted(b) ? MOVED : LEFT_OUT;
      add("path", { class: "beyond", d: `M${middle(b)},${tip}l4,${7 * side}h-8Z`, fill });
      if (!isRatio || !Number.isFinite(of(y[b], b))) continue;
      const text = tickText(digits(of(y[b], b), 2)), room = 3.2 * text.length + 2;
      const at = Math.min(Math.max(middle(b), LEFT + room), RIGHT - room);
      if (at - room < free) continue;
      add("text", { class: "beyond", x: at, y: tip + 13 * side + 4, fill }, text);
      free = at + room;
    }
    const marks = [...up.ticks.map((t) => `M${LEFT},${up.place(t)}h5`), ...ticks.map(([at]) => `M${at},${bottom}v-5`)];
    add("path", { d: `M${LEFT},${top}H${RIGHT}V${bottom}H${LEFT}Z${marks.join("")}`, fill: "none", stroke: "#444" });
    for (const t of up.ticks) add("text", { class: "tick up", x: LEFT - 4, y: up.place(t) + 4 }, tickText(t));
    label(svg, { transform: `translate(14,${(top + bottom) / 2}) rotate(-90)` }, isRatio ? [["", "MC / data"]] : h.y);
  });
  for (const [at, text] of ticks) add("text", { class: "tick", x: at, y: PANELS[1][1] + 15 }, text);
  label(svg, { x: (LEFT + RIGHT) / 2, y: HEIGHT - 8 }, h.x);
  for (const b of bins) {
    const strip = add("rect", { x: left(b), y: 0, width: right(b) - left(b), height: PANELS[1][1], fill: "transparent" });
    const data = Number.isNaN(h.value[b]) ? "no data" : `data ${digits(h.value[b], 4)} ± ${digits(h.error[b], 2)}`;
    element(strip, "title", {}, `${h.names[b]}${fitted(b) ? "" : " (left out)"}\n${data}${Number.isNaN(y[b]) ? "" : `, MC ${digits(y[b], 4)}`}`);
  }
}
