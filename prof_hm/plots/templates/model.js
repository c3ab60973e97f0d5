// The model that explorer.py exports: its predictions, and each goodness of fit.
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

const sum = (values) => values.reduce((a, b) => a + b, 0);
const unit = (model, point) => model.parameters.map((p, i) => (point[i] - p.low) / (p.high - p.low));

function predict(model, point) {
  const y = mean(model.surrogate, unit(model, point));
  const { bins, follows, share, total } = model.norm, sums = [], totals = [];
  bins.forEach((b, i) => {
    sums[follows[b]] = (sums[follows[b]] ?? 0) + share[i] * y[b];
    totals[follows[b]] = total[i];
  });
  return y.map((x, b) => (sums[follows[b]] ? (x * totals[follows[b]]) / sums[follows[b]] : x));
}

// A bin's term for its pull, as in likelihood/objective.py.
const termOf = {
  chi2: (z) => z * z,
  chiRegularized: (z) => (z * z) / (1 + z * z),
  tanhChi2: (z) => Math.tanh(z * z),
  sigmoidChi2: (z) => 1 - ((1 + Math.tanh(2.5 * (1 + z))) * (1 + Math.tanh(2.5 * (1 - z)))) / 4,
};

// Returns one goodness of fit, and the term of each fitted bin without the nuisances.
function goodness(model, m, point, y) {
  const miss = model.fitted.map((b, i) => y[b] - model.data[i]);
  const terms = miss.map((r, i) => m.weight[i] * termOf[m.term](r / Math.sqrt(r > 0 ? m.above[i] : m.below[i])));
  const gained = sum(m.gains.map((row) => sum(row.map((x, i) => x * miss[i])) ** 2));
  const off = unit(model, point).map((u, i) => u - model.priorMean[i]), d = off.length;
  const priors = sum(m.stiffness.map((s, k) => s * off[k % d] * off[Math.floor(k / d)]));
  return { value: sum(terms) - gained + priors, terms };
}
