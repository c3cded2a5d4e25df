// Values under the pointer or the arrow keys. The page is complete without this.
"use strict";

const MOST_ROWS = 10;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children); // strings become text, never markup
  return made;
}

function smallestBy(items, measure) {
  return items.reduce((best, item) => (measure(item) < measure(best) ? item : best));
}

// ---- The tip ----

const tip = element("div", "tip");
tip.setAttribute("role", "status");
let pins = [];

function hideTip() {
  tip.remove();
  pins.forEach((pin) => pin.remove());
  pins = [];
}

function showTip(x, y, ...content) {
  tip.replaceChildren(...content);
  document.body.append(tip);
  const gap = 14;
  const { clientWidth, clientHeight } = document.documentElement;
  const beside = (at, size, room) =>
    Math.max(4, at + gap + size < room ? at + gap : at - gap - size) + "px";
  tip.style.left = beside(x, tip.offsetWidth, clientWidth);
  tip.style.top = beside(y, tip.offsetHeight, clientHeight);
}

// ---- Charts ----

// Each trace's points, with x and y in percent of the plot.
function tracesOf(plot) {
  return Array.from(plot.querySelectorAll("[data-values]"), (spine) => {
    const { label, detail } = spine.parentNode.dataset;
    const name = detail ? `${label}, ${detail}` : label;
    const colour = getComputedStyle(spine).color;
    const corners = spine.getAttribute("d").match(/[\d.]+/g).map(Number);
    return spine.dataset.values.split(";").map((pair, i) => {
      const [at, value] = pair.split("=");
      return { x: corners[2 * i], y: corners[2 * i + 1], at, value, name, colour };
    });
  });
}

function pin(plot, point) {
  const made = element("i", "pin");
  Object.assign(made.style, { left: `${point.x}%`, top: `${point.y}%`, color: point.colour });
  plot.append(made);
  return made;
}

// Runs are measured at different places, so a row says where if that is not the heading's.
function row(point, heading) {
  const dot = element("i", "");
  dot.style.color = point.colour;
  const place = element("small", "", point.at === heading ? "" : `at ${point.at}`);
  const name = element("span", "", point.name);
  return element("div", "", dot, name, place, element("b", "", point.value));
}

function showValues(plot, x, y) {
  const nearestOf = (points) => smallestBy(points, (point) => Math.abs(point.x - x));
  const nearest = tracesOf(plot).map(nearestOf);
  const heading = nearestOf(nearest).at;
  const distance = (point) => Math.hypot(point.x - x, point.y - y);
  const shown = nearest
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, MOST_ROWS)
    .sort((a, b) => a.y - b.y);
  pins = shown.map((point) => pin(plot, point));
  const box = plot.getBoundingClientRect();
  showTip(
    box.left + (x * box.width) / 100,
    box.top + (y * box.height) / 100,
    element("b", "", `${plot.dataset.x}: ${heading}`),
    ...shown.map((point) => row(point, heading))
  );
}

function onPointer({ target, clientX, clientY }) {
  hideTip();
  const told = target.closest("[data-tip]");
  const plot = target.closest(".plot");
  if (told) {
    const label = told.parentNode.dataset.label;
    showTip(clientX, clientY, element("b", "", label ? `${label}\n` : ""), told.dataset.tip);
  } else if (plot) {
    const { left, top, width, height } = plot.getBoundingClientRect();
    showValues(plot, (100 * (clientX - left)) / width, (100 * (clientY - top)) / height);
  }
}

function stepWithKeys(plot) {
  let index = -1;
  plot.addEventListener("blur", hideTip);
  plot.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    hideTip();
    if (!move) return;
    event.preventDefault();
    const all = tracesOf(plot).flatMap((trace) => trace.map((point) => point.x));
    const places = [...new Set(all)].sort((a, b) => a - b);
    index = Math.min(Math.max(index + move, 0), places.length - 1);
    showValues(plot, places[index], 50);
  });
}

function singleOutOnHover(item) {
  const traces = Array.from(item.closest("figure").querySelectorAll("g"));
  const others = traces.filter((trace) => trace.dataset.label !== item.dataset.label);
  const fade = (on) => others.forEach((trace) => trace.classList.toggle("faded", on));
  item.addEventListener("pointerenter", () => fade(true));
  item.addEventListener("pointerleave", () => fade(false));
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
document.addEventListener("scroll", hideTip);
document.querySelectorAll(".plot").forEach(stepWithKeys);
document.querySelectorAll(".legend [data-label]").forEach(singleOutOnHover);
document.querySelectorAll(".runs a").forEach((link) =>
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true))
);
