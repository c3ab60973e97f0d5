// The explorer's controls. `state.explorer` is the truth, and `update` makes all else follow it.
const figure = (x) => {
  if (!Number.isFinite(x)) return "too large to give";
  return Math.abs(x) < 1e9 ? x.toLocaleString("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1 }) : x.toExponential(2);
};
const signed = (x) => (Number.isFinite(x) ? (x < -0.05 ? "−" : "+") + figure(Math.abs(x)) : figure(x));

function explore(model) {
  const { parameters, measures, histograms } = model, best = parameters.map((p) => p.best);
  const rows = all(".slider"), views = all(".view"), switches = all(".legend input");
  const start = predict(model, best);
  for (const h of histograms) h.best = h.places.map((b) => start[b]);
  const least = measures.map((m) => goodness(model, m, best, start).value);
  const showing = (index) => ({ index, log: wantsLog(histograms[index]) });
  // What the history holds may be of an earlier report in the same file.
  const of = JSON.stringify([best, histograms.length, model.shown.length]);
  if (state.explorer?.of !== of) state.explorer = { of, point: [...best], views: model.views.map(showing), shown: model.shown, format: 0 };
  const now = state.explorer, alone = best.map((x) => ({ at: x, rise: 0 }));

  function riseAlone(i) {
    if (alone[i].at !== now.point[i]) {
      const point = best.with(i, now.point[i]);
      alone[i] = { at: point[i], rise: goodness(model, measures[0], point, predict(model, point)).value - least[0] };
    }
    return alone[i].rise;
  }

  function update(typedIn) {
    const y = predict(model, now.point), found = measures.map((m) => goodness(model, m, now.point, y));
    all(".measure").forEach((row, k) => {
      const [value, rise] = row.querySelectorAll("output");
      [value.value, rise.value] = [figure(found[k].value), signed(found[k].value - least[k])];
    });
    const outside = unit(model, now.point).map((u) => Math.abs(u - 0.5) > 0.5 + 1e-5);
    rows.forEach((row, i) => {
      const [slider, box] = row.querySelectorAll("input");
      slider.value = unit(model, now.point)[i];
      if (box !== typedIn) box.value = digits(now.point[i], 6);
      row.classList.toggle("outside", outside[i]);
      row.querySelector("output").value = now.point[i] === best[i] ? "" : `Δχ² ${signed(riseAlone(i))}`;
    });
    const far = parameters.filter((_, i) => outside[i]).map((p) => p.name).join(", ");
    byId("outside").textContent = far && `Outside the runs: ${far}. The prediction is an extrapolation, and can be far off.`;
    const looks = model.layers.map((look, k) => ({ ...look, shown: (switches[k].checked = now.shown[k]) }));
    views.forEach((view, k) => {
      const { index, log } = now.views[k], h = histograms[index];
      const terms = h.terms.filter((i) => i >= 0).map((i) => found[0].terms[i]);
      view.querySelector("select").selectedIndex = index;
      view.querySelector("input").checked = log;
      Object.assign(view.querySelector("a"), { textContent: h.path, href: `#h${index}` });
      view.querySelector("h4").replaceChildren(...h.title.map(([tag, text]) => Object.assign(document.createElement(tag || "span"), { textContent: text })));
      view.querySelector("output").value = `plain χ² ${figure(sum(terms))} in ${terms.length} bin${terms.length > 1 ? "s" : ""}`;
      draw(view.querySelector("svg"), looks, h, h.places.map((b) => y[b]), log);
    });
    const values = [...parameters.map((p, i) => [p.name, digits(now.point[i], 8)]), ...model.constants];
    byId("format").selectedIndex = now.format;
    byId("card").value = values.map((pair) => pair.join(byId("format").value) + "\n").join("");
    byId("copied").value = "";
    window.explorer = { point: [...now.point], prediction: [...y], goodness: found.map((x) => x.value) };
  }

  rows.forEach((row, i) => {
    const [slider, box] = row.querySelectorAll("input"), { low, high, levels, band } = parameters[i];
    const step = roundStep((high - low) / 500), share = (x) => Math.min(Math.max((x - low) / (high - low), 0), 1);
    const allowed = (x) => levels.reduce((a, b) => (Math.abs(b - x) < Math.abs(a - x) ? b : a), levels[0] ?? x);
    const set = (x, typedIn) => ((now.point[i] = allowed(x)), update(typedIn));
    for (const [name, x] of Object.entries({ best: best[i], from: band[0], to: band[1] })) row.style.setProperty(`--${name}`, share(x));
    slider.oninput = () => set(low + slider.valueAsNumber * (high - low));
    box.oninput = () => Number.isFinite(box.valueAsNumber) && set(box.valueAsNumber, box);
    box.onchange = () => update();
    slider.onkeydown = box.onkeydown = (event) => {
      const sideways = event.target === slider ? { ArrowRight: 1, ArrowLeft: -1 } : {};
      const count = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10, ...sideways }[event.key];
      if (!count || event.altKey || event.metaKey) return;
      event.preventDefault();
      const x = now.point[i], level = levels[levels.indexOf(x) + Math.sign(count)] ?? x;
      const moved = levels.length ? level : digits(x + count * step * (event.shiftKey ? 10 : 1), 12);
      set(event.target === slider ? Math.min(Math.max(moved, low), high) : moved);
      remember();
    };
  });
  views.forEach((view, k) => {
    view.querySelector("select").onchange = ({ target }) => ((now.views[k] = showing(target.selectedIndex)), update());
    view.querySelector("input").onchange = ({ target }) => ((now.views[k].log = target.checked), update());
  });
  switches.forEach((box, k) => (box.onchange = () => ((now.shown[k] = box.checked), update())));
  for (const link of all("[data-explore]")) link.onclick = () => ((now.views[0] = showing(Number(link.dataset.explore))), update());
  byId("reset").onclick = () => ((now.point = [...best]), update());
  byId("format").onchange = ({ target }) => ((now.format = target.selectedIndex), update());
  byId("copy").onclick = () => {
    byId("card").select();
    byId("copied").value = document.execCommand("copy") ? "Copied." : "Selected; copy it with the keyboard.";
  };
  follow(update);
}

if (byId("model")) explore(JSON.parse(byId("model").textContent, unpack));
