// Applications: their list, and a page for each.

import { get, path, query } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import * as p from "../parts.js";
import * as tables from "../tables.js";

export async function applications(parameters) {
  const { search, after } = parameters;
  const { applications, next } = await get("/zone/v1/application", { search, after, limit: p.PAGE });
  return [
    p.heading("Applications", search && p.quiet(`with “${search}”`)),
    p.card(null, tables.applications(applications, search ? undefined : "There are none. Deploy one with: noderepo deploy FILE")),
    p.pager("applications", parameters, next),
  ];
}

function cluster(it, series) {
  const current = it.serving - it.behind;
  const progress = [`${current} of ${it.wanted} up to date`, it.behind && `${it.behind} to come up or restart`, it.retired && `${it.retired} leaving`];
  const words = progress.filter(Boolean).join(", ");
  const charts = Object.entries({ cpu: "CPU", memory: "Memory", disk: "Disk" }).map(([kind, title]) => series?.points.length > 1 && chart(title, kind, series));
  const resize = ({ at, nodes, resources }) => h("li", {}, h("strong", {}, p.counted(nodes, "node")), ` of ${p.size(resources)} `, p.quiet(p.time(at)));
  return p.card(
    [it.id, " ", p.quiet(it.type), " ", it.autoscaling && p.badge(it.autoscaling)],
    p.facts({
      "Roll-out": h("span", { class: "progress" }, p.bar(current / it.wanted, words), words),
      Size: `${p.counted(it.wanted, "node")}${it.groups > 1 ? ` in ${it.groups} groups` : ""}, each ${p.size(it.resources)}`,
      Primary: it.election && `${it.election.primary ?? "none"}, in term ${it.election.term}${it.election.trouble ? `; ${it.election.trouble}` : ""}`,
      Version: it.version,
      Cost: `${p.dollars(it.cost_per_hour)} an hour${it.at_list_prices ? " at list prices" : ""}${it.usage ? `, of which ${p.dollars(it.usage.unused_cost_per_hour)} is unused` : ""}`,
    }),
    charts[0] ? h("div", { class: "charts" }, charts) : p.empty("Its load is shown once two samples have come."),
    series?.resizes.length > 1 && [h("h3", {}, "Sizes"), h("ol", { class: "timeline" }, series.resizes.slice(-5).toReversed().map(resize))],
  );
}

export async function application(_, id) {
  const [explanation, members, { applications }, load] = await Promise.all([
    get(path`/zone/v1/explain/${id}`),
    get("/zone/v1/nodes", { application: id, limit: p.PAGE }),
    get("/zone/v1/application", { application: id }),
    get(path`/zone/v1/application/${id}/load`),
  ]);
  const [summary] = applications;
  const seat = (a, b) => a.cluster.localeCompare(b.cluster) || a.index - b.index;
  return [
    p.heading(id, p.badge(summary?.status ?? "removed")),
    h("div", { class: "stack" }, tables.explanation(explanation)),
    h("div", { class: "stack" }, summary?.clusters.map((it) => cluster(it, load.clusters[it.id]))),
    p.card(
      "Members",
      tables.nodes(members.nodes.sort(seat), "It has none.", ["application"]),
      members.next && h("a", { href: `#/nodes${query({ application: id })}` }, "Show all"),
    ),
  ];
}
