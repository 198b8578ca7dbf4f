// The lists that several pages show.

import { h } from "./dom.js";
import * as p from "./parts.js";

export const hosts = (items, ifNone = "No host matches.") =>
  p.table(items, {
    Host: (host) => p.nodeLink(host.hostname),
    State: (host) => p.badge(host.state),
    Nodes: (host) => host.nodes,
    vcpu: (host) => p.bar(host.allocated.vcpu / host.resources.vcpu),
    Memory: (host) => p.bar(host.allocated.memory_gb / host.resources.memory_gb),
    Size: (host) => p.quiet(host.flavor ?? p.size(host.resources)),
    Domain: (host) => host.failure_domain,
    Switch: (host) => host.switch,
    Remarks: (host) => host.remarks.join("; "),
  }, ifNone);

// The columns in `without` are those that the page says already.
export const nodes = (items, ifNone = "No node matches.", without = []) =>
  p.table(items, {
    Node: (node) => p.nodeLink(node.hostname),
    State: (node) => p.badge(node.retired && node.state === "active" ? "retired" : node.state),
    Application: (node) => !without.includes("application") && p.applicationLink(node.application),
    Member: (node) => node.cluster && `${node.cluster}/${node.index}`,
    Role: (node) => node.role,
    Term: (node) => node.term,
    Lag: (node) => node.lag,
    Host: (node) => !without.includes("host") && p.nodeLink(node.host),
    Size: (node) => p.quiet(p.size(node.resources)),
    Remarks: (node) => node.remarks.join("; "),
  }, ifNone);

export const applications = (items, ifNone = "No application matches.") => {
  const total = (application, figure) => p.sum(application.clusters.map(figure));
  const state = (application) => {
    if (application.status !== "active") return application.status;
    if (application.clusters.some((cluster) => cluster.serving < cluster.wanted)) return "short";
    return application.clusters.some((cluster) => cluster.retired || cluster.behind) ? "rolling" : "active";
  };
  const waste = (application) => total(application, (cluster) => cluster.usage?.unused_cost_per_hour ?? 0);
  return p.table(items, {
    Application: (it) => p.applicationLink(it.id),
    State: (it) => p.badge(state(it)),
    Clusters: (it) => it.clusters.map((cluster) => cluster.id).join(", "),
    Serving: (it) => `${total(it, (cluster) => cluster.serving)} of ${total(it, (cluster) => cluster.wanted)}`,
    "An hour": (it) => 
      p.dollars(total(it, (cluster) => cluster.cost_per_hour)) + (it.clusters.some((cluster) => cluster.at_list_prices) ? " (list)" : ""),
    Unused: (it) => waste(it) > 0 && p.dollars(waste(it)),
  }, ifNone);
};

export function waits(items) {
  const entry = ({ subject, obstacle, overdue, job, since, until }) =>
    h(
      "li",
      {},
      p.subjectLink(subject),
      " ",
      overdue && [p.badge("overdue"), " "],
      p.quiet(job, ", since ", p.time(since), until && [", due ", p.time(until)]),
      h("div", { class: "prose" }, p.sentence(obstacle)),
    );
  return h("ol", { class: "timeline" }, items.map(entry));
}

export function changes(items, most) {
  const line = ({ action, subject, detail }) => h("li", {}, p.badge(action), " ", p.subjectLink(subject), " ", p.quiet(detail));
  const rest = items.length - most;
  return h("ul", { class: "changes" }, items.slice(0, most).map(line), rest > 0 && h("li", {}, p.quiet(`and ${p.number(rest)} more`)));
}

export function events(items, changesShown) {
  const entry = (event) =>
    h(
      "li",
      {},
      h("div", {}, h("strong", {}, p.sentence(event.reason)), " ", p.quiet("by ", event.author, ", ", p.time(event.at))),
      changesShown > 0 && changes(event.changes, changesShown),
    );
  return items.length ? h("ol", { class: "timeline" }, items.map(entry)) : p.empty("Nothing has happened yet.");
}

export const explanation = ({ facts, waits: all }) => [
  p.card("Explanation", h("div", { class: "facts" }, facts.map((fact) => h("p", { class: "prose" }, p.sentence(fact))))),
  all.length > 0 && p.card("Waiting", waits(all)),
];
