// The dashboard's charts, as SVG.
import { percent } from "./page.js";

const [WIDTH, HEIGHT, LEFT] = [500, 130, 42];

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// `draw(day, x, y)` gives a day's shapes; y turns a value from 0 to `top` into a height.
function byDay(days, label, top, format, draw) {
  const step = (WIDTH - LEFT) / days.length;
  const y = (value) => 8 + HEIGHT * (1 - value / top);
  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const dates = [
    svg("text", { x: LEFT, y: HEIGHT + 24 }, days[0].value),
    svg("text", { x: WIDTH, y: HEIGHT + 24, "text-anchor": "end" }, days.at(-1).value),
  ];
  const marks = days.map((day, at) => {
    const tip = `${day.value}: ${day.poems} poems, ${day.votes} votes, ${percent(day.satisfaction)} liked`;
    return svg("g", {}, svg("title", {}, tip), ...draw(day, LEFT + (at + 0.5) * step, y, step));
  });
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT + 30}`, role: "img", "aria-label": label }, ...grid, ...dates, ...marks);
}

export function poemsChart(days) {
  const top = 2 * Math.ceil(Math.max(1, ...days.map((day) => day.poems)) / 2);
  return byDay(days, "Poems by day", top, String, ({ poems }, x, y, step) => [
    svg("rect", { class: "bar", x: x - 0.35 * step, width: 0.7 * step, y: y(poems), height: y(0) - y(poems) }),
  ]);
}

export const likedChart = (days) =>
  byDay(days, "Satisfaction by day", 1, percent, ({ satisfaction, interval }, x, y) =>
    interval
      ? [
          svg("line", { class: "whisker", x1: x, x2: x, y1: y(interval[0]), y2: y(interval[1]) }),
          svg("circle", { class: "dot", cx: x, cy: y(satisfaction), r: 3 }),
        ]
      : [],
  );

export function intervalMark({ satisfaction, interval }) {
  if (!interval) return "";
  const [low, high] = interval.map((share) => 120 * share);
  const label = interval.map(percent).join(" to ");
  return svg(
    "svg",
    { viewBox: "0 0 120 12", role: "img", "aria-label": label },
    svg("title", {}, label),
    svg("line", { class: "grid", x1: 0, x2: 120, y1: 6, y2: 6 }),
    svg("line", { class: "whisker", x1: low, x2: high, y1: 6, y2: 6 }),
    svg("circle", { class: "dot", cx: 120 * satisfaction, cy: 6, r: 3.5 }),
  );
}
