// Reads a JSON array of events; writes, for each, the SDK's objection or null.
import { readFileSync } from "node:fs";
import { CloudEvent } from "cloudevents";

function objection(event) {
  // The SDK would fill these in by itself.
  const absent = ["specversion", "id"].find((name) => !event[name]);
  if (absent) return `no ${absent}`;
  try {
    return new CloudEvent(event).validate() ? null : "not version 1.0";
  } catch (error) {
    return `${error.message} ${JSON.stringify(error.errors)}`;
  }
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(objection)));
