"use strict";
// The page is complete without this script. It only looks up counts that Python made.
(() => {
  const WIDTH = 260, HEIGHT = 180;
  const byId = (id) => document.getElementById(id);

  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
  });

  const slider = byId("slider");
  if (!slider) return;
  const chooser = byId("view"), priceFields = [byId("false-alarm-price"), byId("miss-price")];
  const panels = [...document.querySelectorAll("[data-view]")];
  let panel, view, rule; // The rule is a threshold's place or, after those, the model's own.

  const count = (value, decimals = view.decimals) =>
    value.toLocaleString("en-US", {minimumFractionDigits: decimals, maximumFractionDigits: decimals});

  function percent(share) {
    if (!Number.isFinite(share)) return "–";
    const gap = Math.min(share, 1 - share);
    const decimals = gap >= 0.01 || gap <= 1e-12 ? 1 : -1 - Math.floor(Math.log10(gap));
    return (100 * share).toFixed(decimals) + "%";
  }

  function prices() {
    const values = priceFields.map((field) => field.valueAsNumber);
    return values.every((value) => value > 0 && Number.isFinite(value)) ? values : null;
  }

  const missesAt = (at) => Math.max(0, view.positives - view.tp[at]);
  const costAt = (at, [alert, miss]) => alert * view.charged.at(at)[0] + miss * view.charged.at(at)[1];
  const idleCost = (given) => costAt(-1, given);

  function cheapest() {
    const given = prices();
    if (!given) return rule;
    const costs = view.tp.map((_, at) => costAt(at, given));
    return costs.lastIndexOf(Math.min(...costs));
  }

  function point(chart, x, y) {
    const along = (value, top) => Math.min(1, Math.max(0, value / top));
    const left = WIDTH * along(x, chart.dataset.x), down = HEIGHT * (1 - along(y, chart.dataset.y));
    return `${left.toFixed(1)} ${down.toFixed(1)}`;
  }

  function drawCost(given) {
    const chart = panel.querySelector("[data-chart=cost]");
    const relative = (at) => costAt(at, given) / idleCost(given);
    const points = given ? view.thresholds.map((cut, at) => point(chart, cut, relative(at))) : [];
    chart.querySelector(".main").setAttribute("d", given ? "M" + points.join("L") : "");
  }

  function mark(at) {
    const tp = view.tp[at], fp = view.fp[at], recall = tp / view.positives;
    const ring = (chart, x, y) => `M${point(chart, x, y)}m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0`;
    for (const chart of panel.querySelectorAll("[data-chart]")) {
      const marks = {
        precision: tp + fp ? ring(chart, recall, tp / (tp + fp)) : "",
        roc: ring(chart, fp / view.negatives, recall),
        calibration: "",
      };
      const upright = at in view.thresholds ? `M${point(chart, view.thresholds[at], 0)}V0` : "";
      chart.querySelector(".marker").setAttribute("d", marks[chart.dataset.chart] ?? upright);
    }
  }

  function update() {
    const at = rule, tp = view.tp[at], fp = view.fp[at], given = prices();
    const decimals = given?.every(Number.isInteger) ? view.decimals : Math.max(2, view.decimals);
    const texts = {
      "cut": String(view.thresholds[slider.value]),
      "alerts": count(tp + fp),
      "alert-share": percent((tp + fp) / (view.positives + view.negatives)),
      "catches": count(tp),
      "recall": percent(tp / view.positives),
      "misses": count(missesAt(at)),
      "cases": count(view.positives),
      "false-alarms": count(fp),
      "precision": percent(tp / (tp + fp)),
      "cost": given ? count(costAt(at, given), decimals) : "–",
      "idle-cost": given ? count(idleCost(given), decimals) : "–",
    };
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
    byId("by-own-rule").hidden = at in view.thresholds;
    byId("by-threshold").hidden = !(at in view.thresholds);
    byId("price-problem").hidden = Boolean(given);
    slider.setAttribute(
      "aria-valuetext",
      `${at in view.thresholds ? texts.cut : "The model's rule"}: ${texts.alerts} alerts, ${texts.catches} catches, ${texts.misses} misses, cost ${texts.cost}`,
    );
    drawCost(given);
    mark(at);
  }

  function take(at) {
    rule = at;
    slider.value = at in view.thresholds ? at : view.position;
    update();
  }

  function preset(name, position) {
    const button = Object.assign(document.createElement("button"), {type: "button", textContent: name});
    button.addEventListener("click", () => take(position()));
    return button;
  }

  function choose() {
    panel = panels[chooser.selectedIndex];
    view = JSON.parse(panel.dataset.view);
    for (const other of panels) other.hidden = other !== panel;
    slider.max = view.thresholds.length - 1;
    const fixed = view.presets.map(([name, at]) => preset(name, () => at));
    byId("presets").replaceChildren(...fixed, preset("Least cost", cheapest));
    take(view.presets[0][1]);
  }

  for (const control of [slider, chooser, ...priceFields]) control.disabled = false;
  slider.addEventListener("input", () => take(slider.valueAsNumber));
  chooser.addEventListener("input", choose);
  for (const field of priceFields) field.addEventListener("input", update);
  choose();
})();
