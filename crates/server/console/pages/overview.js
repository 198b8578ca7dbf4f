// The zone at a glance.

import { get } from "../api.js";
import { h } from "../dom.js";
import { operation } from "../operations.js";
import * as p from "../parts.js";
import * as tables from "../tables.js";
import { latest } from "./events.js";

const SHOWN = 10;

function troubles({ brakes, refusals, short_clusters, insufficient_clusters, servers, down, down_count }) {
  const unnamed = down_count - down.length;
  const about = (tone, id, text) => p.notice(tone, p.applicationLink(id), text);
  return [
    ...brakes.map((brake) => p.notice("busy", p.sentence(brake))),
    ...(down_count ? [p.notice("bad", "Down: ", down.map((name) => [p.nodeLink(name), " "]), unnamed > 0 && `and ${p.number(unnamed)} more`)] : []),
    ...servers.filter((server) => server.fault).map((server) => p.notice("bad", `${server.url}: ${server.fault}`)),
    ...Object.entries(refusals).map(([id, why]) => about("bad", id, `: a deployment was given up: ${why}`)),
    ...short_clusters.map((it) => about("bad", it.application, ` ${it.cluster} has ${it.serving} of its ${it.wanted} nodes`)),
    ...insufficient_clusters.map((it) => about("busy", it.application, ` ${it.cluster} cannot grow: ${it.description}`)),
  ];
}

const figure = (title, value, detail) => h("div", { class: "card figure" }, p.quiet(title), h("strong", {}, value), h("div", {}, detail));

function census(route, counts) {
  const states = Object.entries(counts).filter(([state]) => state !== "deprovisioned");
  const link = ([state, count]) => h("a", { href: `#/${route}?state=${state}` }, `${p.number(count)} ${state}`);
  return figure(p.sentence(route), p.number(p.sum(states.map(([, count]) => count))), states.map(link));
}

export async function overview() {
  const status = await get("/zone/v1/status");
  const [found, events] = [troubles(status), await latest(status, 6)];
  const rest = [found.length - SHOWN, status.stuck_count - SHOWN].map((count) => count > 0 && p.empty(`and ${p.number(count)} more`));
  const cost = status.cost_per_hour;
  return [
    p.heading(
      `${status.environment}.${status.region}`,
      p.quiet(`revision ${status.revision} · noderepo ${status.version}`, status.rehearsal && " · rehearsal"),
      operation(status.paused ? "resume" : "pause"),
    ),
    h("div", { class: "stack" }, found.slice(0, SHOWN), rest[0], !found.length && !status.stuck_count && p.notice("good", "Every cluster is at full strength, and nothing is stuck.")),
    h(
      "div",
      { class: "figures" },
      census("hosts", status.hosts),
      census("nodes", status.nodes),
      figure("Applications", p.number(status.applications), h("a", { href: "#/applications" }, "List them")),
      figure("Cost an hour", cost ? p.dollars(cost) : "–", p.quiet(cost ? `${p.dollars(730 * cost).slice(0, -3)} a month` : "No host has a price")),
    ),
    h("div", { class: "stack" }, status.stuck_count > 0 && p.card("Stuck", tables.waits(status.stuck.slice(0, SHOWN)), rest[1])),
    h(
      "div",
      { class: "columns" },
      p.card(
        "Allocated",
        p.usage(status.allocated, status.capacity),
        p.facts({
          Spare: status.spare_hosts.length > 0 && status.spare_hosts.slice(0, SHOWN).map((host) => [p.nodeLink(host), " "]),
          Servers: status.servers.map((server) => server.url + (server.leading ? " (leads)" : "")).join(", "),
        }),
      ),
      p.card("Latest events", tables.events(events, 0)),
    ),
  ];
}
