// The jobs, and their last passes.

import { get } from "../api.js";
import { h } from "../dom.js";
import * as p from "../parts.js";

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
