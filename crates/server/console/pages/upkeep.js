// Jobs, flags and events.

import { events, get } from "../api.js";
import { h } from "../dom.js";
import * as p from "../parts.js";
import * as tables from "../tables.js";

const EVENTS = 40;

export async function jobs() {
  const state = ({ active, last_pass }) => (!active ? "off" : last_pass?.success_factor < 1 ? "failing" : "on");
  const table = p.table((await get("/zone/v1/jobs")).jobs, {
    Job: (job) => h("strong", {}, job.name),
    State: (job) => p.badge(state(job)),
    Purpose: (job) => h("span", { class: "prose" }, job.purpose),
    "Last pass": ({ last_pass }) => last_pass && p.time(last_pass.at),
    Took: ({ last_pass }) => last_pass && `${p.number(last_pass.milliseconds)} ms`,
    Done: ({ last_pass }) => last_pass?.done,
  });
  return [p.heading("Jobs"), p.card(null, table)];
}

export async function flags() {
  const [defined, { flags }] = await Promise.all([get("/flags/v1/defined"), get("/flags/v1/data", { recursive: true })]);
  const condition = ({ dimension, type, values, predicate }) => `${dimension} ${predicate ?? `${type === "blacklist" ? "not " : ""}in ${values?.join(", ")}`}`;
  const rule = ({ value, conditions }) =>
    h("div", { class: "prose" }, h("code", {}, JSON.stringify(value ?? null)), conditions && p.quiet(` if ${conditions.map(condition).join(" and ")}`));
  const table = p.table([...new Set([...flags.map(({ id }) => id), ...Object.keys(defined)])], {
    Flag: (id) => h("strong", {}, id),
    Value: (id) => flags.find((flag) => flag.id === id)?.rules?.map(rule) ?? p.quiet("default"),
    Meaning: (id) => h("span", { class: "prose" }, defined[id]?.description),
  });
  return [p.heading("Flags", p.quiet("Change one with: noderepo flags set")), p.card(null, table)];
}

// So many events up to a revision, the newest first.
export async function latest({ revision, events_since }, count) {
  const [found, enough] = [[], new AbortController()];
  const since = String(Math.max(revision - count, events_since));
  for await (const event of events({ since, follow: "false" }, enough.signal)) {
    if (event.revision > revision) break;
    found.unshift(event);
  }
  enough.abort();
  return found;
}

export async function history({ after }) {
  const status = await get("/zone/v1/status");
  const revision = Math.min(Number(after) || Infinity, status.revision);
  const older = revision - EVENTS > status.events_since && revision - EVENTS;
  return [p.heading("Events"), p.card(null, tables.events(await latest({ ...status, revision }, EVENTS), 8)), p.pager("events", { after }, older)];
}
