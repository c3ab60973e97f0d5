// The filter, the order and enlarging of figures, printing, and what Back returns to.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A browser restores controls by itself and tells no script, so the page keeps its own state.
const state = { filter: "", order: 0, ...history.state };
const remember = () => history.replaceState(state, "");
const follow = (update) => (update(), addEventListener("pageshow", () => update()));
for (const event of ["change", "click", "hashchange"]) addEventListener(event, remember);

const gallery = byId("gallery"), figures = all("[data-words]");

function arrange() {
  // A pasted name may carry its bin's number or range, a weight, quotes, or the data's /REF.
  const typed = state.filter.toLowerCase().replace(/(?<=\/\S+?)\$?(?:[#@]\S*| at .*|:?\s+[-+\d].*|:\s.*|[:,]$).*/g, "").replace(/\/ref\//g, "/");
  // A title that is copied from the page has no marks for its subscripts.
  const bare = (text) => text.toLowerCase().replace(/["'\\_^]/g, ""), words = bare(typed).split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => bare(text).includes(word));
  byId("filter").value = state.filter;
  byId("order").selectedIndex = state.order;
  for (const figure of figures) {
    const entries = all("[data-name]", figure);
    for (const entry of entries) entry.hidden = !matches(`${entry.dataset.name} ${figure.dataset.words}`);
    figure.hidden = entries.every((entry) => entry.hidden);
  }
  const key = byId("order").value, rank = (a, b) => b.dataset[key] - a.dataset[key];
  for (const list of [gallery, ...all("ul", gallery)]) list.append(...[...list.children].sort(rank));
  const shown = all("[id]:not([hidden])", gallery).length, total = all("[id]", gallery).length;
  const count = shown < total ? `${shown} of ${total} histograms match “${state.filter}”.` : `${total} histogram${total > 1 ? "s" : ""}.`;
  byId("matches").value = figures.some((figure) => !figure.hidden) ? count : `No histogram matches “${state.filter}”.`;
}
byId("filter").oninput = ({ target }) => ((state.filter = target.value), arrange());
byId("order").onchange = ({ target }) => ((state.order = target.selectedIndex), arrange());
follow(arrange);

// A link to one of a figure's many histograms should show the figure, and not just its caption.
addEventListener("hashchange", () => document.querySelector(".wide:has(:target)")?.scrollIntoView());

const enlarged = byId("enlarged");
enlarged.onclick = ({ target }) => target.closest("a") || enlarged.close();
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#h']"), zoom = target.closest("button.zoom");
  if (link && byId(link.hash.slice(1))?.closest("[hidden]")) (state.filter = ""), arrange();
  if (!zoom) return;
  const image = zoom.querySelector("img").cloneNode();
  image.style.setProperty("--natural", `${zoom.querySelector("img").naturalWidth}px`);
  image.style.setProperty("--aspect", zoom.querySelector("img").naturalWidth / zoom.querySelector("img").naturalHeight);
  byId("shown").replaceChildren(zoom.parentNode.querySelector("a.pdf").cloneNode(true), image);
  enlarged.showModal();
});

let folded = [];
addEventListener("beforeprint", () => (folded = all("details:not([open])")).forEach((list) => (list.open = true)));
addEventListener("afterprint", () => folded.forEach((list) => (list.open = false)));
