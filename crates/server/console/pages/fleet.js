// Hosts and nodes: their lists, a page for each, and the search.

import { get, path, query, session } from "../api.js";
import { h } from "../dom.js";
import { operation } from "../operations.js";
import * as p from "../parts.js";
import * as tables from "../tables.js";

const STATES = ["provisioned", "ready", "reserved", "active", "inactive", "dirty", "failed", "parked", "breakfixed", "deprovisioned"];

const list = (kind) => async (parameters) => {
  const { state, search, failure_domain, application, after } = parameters;
  const answer = await get(`/zone/v1/${kind}`, { state, search, failure_domain, application, after, limit: p.PAGE });
  const choice = (to) =>
    h("a", { href: `#/${kind}${query({ ...parameters, state: to, after: null })}`, "aria-current": to === state && "true" }, to ?? "all");
  return [
    p.heading(p.sentence(kind), p.quiet([failure_domain, application, search && `with “${search}”`].filter(Boolean).join(" · "))),
    h("nav", { class: "choices", "aria-label": "State" }, [undefined, ...STATES].map(choice)),
    p.card(null, tables[kind](answer[kind])),
    p.pager(kind, parameters, answer.next),
  ];
};

export const hosts = list("hosts");
export const nodes = list("nodes");

const hostsWith = async (parameters) => (session.readsAll ? get("/zone/v1/hosts", parameters) : { hosts: [] });

export async function search({ search }) {
  const parameters = { search, limit: 20 };
  const [applications, hosts, nodes] = await Promise.all([get("/zone/v1/application", parameters), hostsWith(parameters), get("/zone/v1/nodes", parameters)]);
  const found = Object.entries({ applications, hosts, nodes }).filter(([kind, answer]) => answer[kind].length);
  const section = ([kind, answer]) =>
    p.card(p.sentence(kind), tables[kind](answer[kind]), answer.next && h("a", { href: `#/${kind}${query({ search })}` }, "Show all"));
  return [p.heading("Search", p.quiet(search)), found.length ? found.map(section) : p.empty("No name has that in it.")];
}

// Leads to the page of a name that may be a node's or an application's.
export async function go(_, name) {
  const { applications } = await get("/zone/v1/application", { search: name, limit: p.PAGE });
  location.replace(path`#/${applications.some(({ id }) => id === name) ? "application" : "node"}/${name}`);
  return [];
}

function history({ history: log }) {
  const entry = ({ event, at, agent, reason }) =>
    h("li", {}, h("strong", {}, p.sentence(event)), " ", p.quiet("by ", agent, ", ", p.time(at)), reason && h("div", {}, reason));
  return p.card("History", h("ol", { class: "timeline" }, log.toReversed().map(entry)));
}

function reports({ reports }) {
  const report = ([name, fields]) => [h("h3", {}, name), h("pre", {}, JSON.stringify(fields, null, 2))];
  return Object.keys(reports).length > 0 && p.card("Reports", Object.entries(reports).map(report));
}

export async function node(_, hostname) {
  const [explanation, { hosts }, { nodes }, children, record] = await Promise.all([
    get(path`/zone/v1/explain/${hostname}`),
    hostsWith({ hostname, state: STATES }),
    get("/zone/v1/nodes", { hostname }),
    get("/zone/v1/nodes", { host: hostname }),
    session.readsAll && get(path`/zone/v1/nodes/${hostname}`),
  ]);
  const [host, it] = [hosts[0], hosts[0] ?? nodes[0]];
  const verbs = [record.want_to_retire ? "unretire" : "retire", it.state !== "failed" && "fail", it.state !== "parked" && "park"];
  const facts = p.facts({
    Application: p.applicationLink(it.application),
    Member: it.cluster && `${it.cluster}/${it.index}, in group ${it.group}`,
    Host: session.readsAll ? p.nodeLink(it.host) : it.host,
    Flavor: it.flavor,
    Size: p.size(it.resources),
    Addresses: it.addresses.join(", "),
    Domain: it.failure_domain,
    Switch: it.switch,
    Labels: Object.entries(it.labels ?? {}).map((label) => label.join("=")).join(", "),
    OS: record.os_version,
    Image: record.image,
    Remarks: it.remarks.join("; "),
  });
  return [
    p.heading(hostname, p.badge(it.state), it.state !== "deprovisioned" && verbs.filter(Boolean).map((verb) => operation(verb, hostname))),
    h("div", { class: "stack" }, tables.explanation(explanation)),
    h("div", { class: "columns" }, p.card(host ? "Host" : "Node", facts, host && p.usage(host.allocated, host.resources)), record && history(record)),
    host && p.card("Nodes", tables.nodes(children.nodes, "It has none.", ["host"])),
    record && reports(record),
  ];
}
