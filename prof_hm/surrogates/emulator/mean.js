(s, point) => {
  const u = s.drivers ? [...point, ...mean(s.drivers, point)] : point;
  const out = s.constant.slice();
  for (const b of s.blocks) {
    const x = Array.from(b.warp, (warp, i) => {
      const a = Math.abs(warp) < 1e-9 ? 1e-9 : warp, bend = Math.expm1(a), inside = Math.min(Math.max(u[i], 0), 1);
      return b.relevance[i] * ((2 / a) * (Math.log1p(bend * inside) + (bend * (u[i] - inside)) / (1 + bend * inside)) - 1);
    });
    const inputs = x.length, sums = b.slant.length / inputs;
    for (let k = 0; k < sums; k++) x[inputs + k] = x.slice(0, inputs).reduce((sum, own, i) => sum + own * b.slant[i * sums + k], 0);
    const z = b.level.slice(), [a1, a2, a3, a4] = b.amplitude;
    b.pooled.forEach((pooled, run) => {
      let dot = 0, square = 0;
      x.forEach((mine, i) => {
        const theirs = b.scaled[run * x.length + i];
        dot += mine * theirs;
        square += (mine - theirs) ** 2;
      });
      const k = dot * (a1 + dot * (a2 + dot * a3)) + a4 * Math.exp(-square / 2) - pooled;
      for (let j = 0; j < z.length; j++) z[j] += k * b.coefficients[run * z.length + j];
    });
    z.forEach((y, j) => {
      const shifted = b.power[j] === 0 ? Math.exp(y + b.bias[j] / 2) : Math.max(y, 0) ** 2 + b.bias[j];
      out[b.places[j]] = b.power[j] === 1 ? y : shifted - b.shift[j];
    });
  }
  return out;
}
