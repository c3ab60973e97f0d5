// The mean of every bin at a unit point, as `Emulator.mean` gives it. `emulator` is what
// `Emulator.exported` returns, with each matrix flattened row by row. The page takes this file
// as one expression, and model.js provides `mean`, which evaluates any exported surrogate.
(emulator, point) => {
  const [IDENTITY, LOG] = [1, 0]; // powers, as in transform.py; any other is the square root

  // `warped` in kernel.py: a logarithm across the unit interval, and its tangents outside.
  function warped(u, warp) {
    const a = Math.abs(warp) < 1e-9 ? 1e-9 : warp, bend = Math.expm1(a);
    const inside = Math.min(Math.max(u, 0), 1);
    return (2 / a) * (Math.log1p(bend * inside) + (bend * (u - inside)) / (1 + bend * inside)) - 1;
  }

  // `Kernel.scaled`: the warped inputs, then their weighted sums. `slant` is inputs by sums.
  function scaled({ warp, relevance, slant }, inputs) {
    const own = Array.from(warp, (a, i) => relevance[i] * warped(inputs[i], a));
    const count = slant.length / own.length;
    const sum = (_, k) => own.reduce((total, s, i) => total + s * slant[i * count + k], 0);
    return [...own, ...Array.from({ length: count }, sum)];
  }

  // `covariance` in kernel.py, with one run. The block's `scaled` is runs by entries of s.
  function covariance(block, s, run) {
    const [a1, a2, a3, a4] = block.amplitude;
    let dot = 0, square = 0;
    s.forEach((mine, i) => {
      const theirs = block.scaled[run * s.length + i];
      dot += mine * theirs;
      square += (mine - theirs) ** 2;
    });
    return dot * (a1 + dot * (a2 + dot * a3)) + a4 * Math.exp(-square / 2);
  }

  // `Block.expectation`, on the scales that the bins are emulated on. `coefficients` is runs by bins.
  function expectation(block, s) {
    const z = block.level.slice();
    block.pooled.forEach((pooled, run) => {
      const centred = covariance(block, s, run) - pooled;
      for (let bin = 0; bin < z.length; bin++) z[bin] += centred * block.coefficients[run * z.length + bin];
    });
    return z;
  }

  // `Transform.back`, with the bound of `bounded_exp`.
  function back(z, power, shift, bias) {
    if (power === IDENTITY) return z;
    return (power === LOG ? Math.exp(Math.min(z + bias / 2, 300)) : Math.max(z, 0) ** 2 + bias) - shift;
  }

  const inputs = emulator.drivers ? [...point, ...mean(emulator.drivers, point)] : point;
  const values = emulator.constant.slice(); // stays in the bins of no block
  for (const block of emulator.blocks) {
    expectation(block, scaled(block, inputs)).forEach((z, i) => {
      values[block.places[i]] = back(z, block.power[i], block.shift[i], block.bias[i]);
    });
  }
  return values;
}
