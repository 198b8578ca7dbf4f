// The zone's events.

import { events, get } from "../api.js";
import * as p from "../parts.js";
import * as tables from "../tables.js";

const EVENTS = 40;

// The last `count` events up to a revision, the newest first.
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
