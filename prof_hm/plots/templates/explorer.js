"use strict";
const byId = (id) => document.getElementById(id);

function unpack(key, value) {
  if (typeof value?.f8 !== "string") return value;
  const text = atob(value.f8), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float64Array(bytes.buffer);
}

// Each gives the mean at a unit point, as the Python class of the same name does.
// The page has put the kinds that bring their own script in `scripts`.
const kinds = {
  ...scripts,
  selection(s, u) {
    const whole = mean(s.whole, u);
    return s.bins.map((b) => whole[b]);
  },
  mapped: (s, u) => mean(s.inner, s.columns.map((c, i) => s.offset[i] + s.scale[i] * u[c])),
  joined(s, u) {
    const out = new Float64Array(s.size).fill(NaN);
    s.parts.forEach((part, k) => mean(part, u).forEach((y, i) => (out[s.places[k][i]] = y)));
    return out;
  },
  patched(s, u) {
    const at = (k, i) => k * u.length + i;
    const inside = s.parts.findIndex((_, k) => u.every((x, i) => s.low[at(k, i)] <= x && x <= s.high[at(k, i)]));
    const far = s.parts.map((_, k) => u.reduce((sum, x, i) => sum + (x - (s.low[at(k, i)] + s.high[at(k, i)]) / 2) ** 2, 0));
    return mean(s.parts[inside >= 0 ? inside : far.indexOf(Math.min(...far))], u);
  },
  polynomial(s, u) {
    const terms = s.terms.map((term) => term.reduce((product, i) => product * u[i], 1));
    return Float64Array.from({ length: s.coefficients.length / terms.length }, (_, b) => {
      const y = terms.reduce((sum, x, j) => sum + x * s.coefficients[b * terms.length + j], 0);
      return s.exponential ? Math.exp(y) : y;
    });
  },
};
const mean = (surrogate, u) => kinds[surrogate.kind](surrogate, u);

const unit = (model, point) => point.map((x, i) => (x - model.low[i]) / (model.high[i] - model.low[i]));

function penalty(model, point) {
  if (!model.prior) return 0;
  const off = unit(model, point).map((u, i) => u - model.prior.mean[i]), d = off.length;
  return model.prior.stiffness.reduce((sum, s, k) => sum + s * off[k % d] * off[Math.floor(k / d)], 0);
}

function predict(model, point) {
  const y = mean(model.surrogate, unit(model, point));
  const { bins, group, share, total } = model.norm, sums = [];
  bins.forEach((b, i) => (sums[group[i]] = (sums[group[i]] ?? 0) + share[i] * y[b]));
  bins.forEach((b, i) => (y[b] *= sums[group[i]] ? total[i] / sums[group[i]] : 1));
  return y;
}

function draw(canvas, model, h, y) {
  const pen = canvas.getContext("2d"), { width, height } = canvas, left = 130, split = 0.66 * height;
  const data = model.value.subarray(h.first, h.first + h.low.length), error = model.error.subarray(h.first);
  const log = byId("log").checked && data.every((x) => x >= 0) && data.some((x) => x > 0);
  const scale = log ? (x) => Math.log10(Math.max(x, 1e-300)) : (x) => x;
  const seen = data.filter((x) => !log || x > 0).map(scale), least = Math.min(...seen), most = Math.max(...seen);
  const pad = 0.2 * (most - least) + (log ? 0.1 : 0.1 * Math.abs(most)) || 1;
  const [x0, x1] = [Math.min(...h.low), Math.max(...h.high)];
  const across = (x) => left + ((x - x0) / (x1 - x0)) * (width - left - 10);
  const panels = [
    { top: 8, bottom: split - 8, low: least - pad, high: most + pad, of: scale, label: (t) => (log ? 10 ** t : t) },
    { top: split + 8, bottom: height - 36, low: 0.5, high: 1.5, of: (x, i) => x / data[i], label: (t) => t },
  ];
  pen.clearRect(0, 0, width, height);
  pen.font = "22px sans-serif";
  const line = (colour, thickness, ...ends) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.beginPath(), pen.moveTo(ends[0], ends[1]), pen.lineTo(ends[2], ends[3]), pen.stroke();
  };
  for (const p of panels) {
    const place = (t) => p.bottom - Math.min(Math.max((t - p.low) / (p.high - p.low), 0), 1) * (p.bottom - p.top);
    const up = (x, i) => place(p.of(x, i));
    Object.assign(pen, { strokeStyle: "grey", lineWidth: 1, textAlign: "right" });
    pen.strokeRect(left, p.top, width - left - 10, p.bottom - p.top);
    for (const t of [0.2, 0.5, 0.8].map((share) => p.low + share * (p.high - p.low)))
      pen.fillText(String(Number(p.label(t).toPrecision(3))), left - 8, place(t) + 7);
    data.forEach((d, i) => {
      const [a, b] = [across(h.low[i]), across(h.high[i])], middle = (a + b) / 2;
      line("#0072B2", 4, a, up(y[h.first + i], i), b, up(y[h.first + i], i));
      line("black", 2, middle, up(d - error[i], i), middle, up(d + error[i], i));
      pen.fillRect(middle - 3, up(d, i) - 3, 6, 6);
    });
  }
  pen.fillText(String(Number(x1.toPrecision(4))), width - 10, height - 8);
  pen.fillText("MC / data", (width + left) / 2 + 50, split + 32);
  pen.textAlign = "left";
  pen.fillText(String(Number(x0.toPrecision(4))), left, height - 8);
}

function explore(model) {
  const point = model.start.slice(), rows = [...document.querySelectorAll(".slider")];
  const views = [...document.querySelectorAll(".view")];
  function update(typedIn) {
    const y = predict(model, point), terms = y.map((x, b) => model.precision[b] * (x - model.value[b]) ** 2);
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    byId("chi2").value = (sum(terms) + penalty(model, point)).toFixed(2);
    rows.forEach((row, i) => {
      const [slider, box] = row.querySelectorAll("input");
      slider.value = (point[i] - model.low[i]) / (model.high[i] - model.low[i]);
      if (box !== typedIn) box.value = Number(point[i].toPrecision(6));
    });
    for (const view of views) {
      const h = model.histograms[view.querySelector("select").selectedIndex];
      view.querySelector("output").value = `χ² ${sum(terms.subarray(h.first, h.first + h.low.length)).toFixed(1)} in ${h.low.length} bins`;
      draw(view.querySelector("canvas"), model, h, y);
    }
    window.explorer = { point: [...point], prediction: [...y] };
  }
  rows.forEach((row, i) => {
    const [slider, box] = row.querySelectorAll("input");
    const allowed = (x) => model.levels[i].reduce((a, b) => (Math.abs(b - x) < Math.abs(a - x) ? b : a), model.levels[i][0] ?? x);
    slider.oninput = () => ((point[i] = allowed(model.low[i] + slider.valueAsNumber * (model.high[i] - model.low[i]))), update());
    box.oninput = () => Number.isFinite(box.valueAsNumber) && ((point[i] = allowed(box.valueAsNumber)), update(box));
    box.onchange = () => update();
  });
  for (const control of document.querySelectorAll(".view select, #log")) control.onchange = () => update();
  byId("reset").onclick = () => (point.set(model.start), update());
  update();
}

if (byId("model")) explore(JSON.parse(byId("model").textContent, unpack));
byId("filter").oninput = ({ target }) => {
  for (const figure of document.querySelectorAll("[data-words]"))
    figure.hidden = !figure.dataset.words.toLowerCase().includes(target.value.toLowerCase());
};
