// A cluster's load over time, against its ideal, with the moments at which its size changed.

import { h, svg } from "./dom.js";
import { counted, percent, quiet, size } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, TOP] = [340, 140, 38, 20, 8];

export function chart(title, kind, { points, ideal, resizes }) {
  const [start, end] = [points[0], points.at(-1)].map((point) => Date.parse(point.at));
  const top = Math.max(1, ...points.map((point) => Math.ceil(point.load[kind])));
  const x = (at) => LEFT + ((WIDTH - LEFT - 2) * (at - start)) / (end - start || 1);
  const y = (share) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * share) / top;
  const level = (share, kind) => svg("line", { class: kind, x1: LEFT, x2: WIDTH, y1: y(share), y2: y(share) });
  const line = points.map((point) => `${x(Date.parse(point.at))},${y(point.load[kind])}`).join(" ");
  const format = { hour: "2-digit", minute: "2-digit", ...(end - start > 43_200_000 && { weekday: "short" }) };
  const clock = (at, anchor) =>
    svg("text", { x: x(at), y: HEIGHT - 4, "text-anchor": anchor }, new Date(at).toLocaleString("en-GB", format));
  const resize = ({ at, nodes, resources }) =>
    svg(
      "g",
      { class: "resize", transform: `translate(${Math.min(x(Date.parse(at)), WIDTH - 4)})` },
      svg("title", {}, `${counted(nodes, "node")} of ${size(resources)}`),
      svg("line", { y1: TOP, y2: y(0) }),
      svg("circle", { cy: TOP, r: 3.5 }),
    );
  const summary = percent(points.at(-1).load[kind]) + (ideal?.[kind] ? `, ideal ${percent(ideal[kind])}` : "");
  return h(
    "figure",
    {},
    h("figcaption", {}, h("strong", {}, title), " ", quiet(summary)),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}: ${summary}` },
      [0, top / 2, top].map((share) => [
        level(share, "grid"),
        svg("text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, percent(share)),
      ]),
      svg("polygon", { class: "area", points: `${x(start)},${y(0)} ${line} ${x(end)},${y(0)}` }),
      svg("polyline", { class: "load", points: line }),
      ideal?.[kind] > 0 && level(ideal[kind], "ideal"),
      resizes.filter(({ at }) => Date.parse(at) > start).map(resize),
      clock(start, "start"),
      clock(end, "end"),
    ),
  );
}
