// A host that keeps two states apart: an error means that the work stopped, degradation that it goes on with less.
//
//   node host.mjs "Fix the failing test"
import { createSession, TopropeError } from "@toprope/sdk";

/** The active notices, by code and subject. */
const degraded = new Map();
const key = (notice) => `${notice.code} ${notice.subject}`;
let error;
let session;

try {
  session = await createSession({
    directory: ".",
    onWarning(notice) {
      if (notice.severity !== "info") degraded.set(key(notice), notice);
    },
  });
  for await (const event of session.stream(process.argv[2] ?? "Describe this project.")) {
    if (event.type === "notice.cleared") degraded.delete(key(event));
    if (event.type === "session.end") console.log(`${event.reason}: ${JSON.stringify(event.text)}`);
  }
} catch (caught) {
  if (!(caught instanceof TopropeError)) throw caught;
  error = caught;
} finally {
  await session?.close();
}

const show = (state) => `${state.code}: ${JSON.stringify(`${state.message} ${state.hint}`)}`;
console.log(`error: ${error ? show(error) : "none"}`);
console.log(`degraded: ${[...degraded.values()].map(show).join("; ") || "no"}`);
process.exitCode = error ? 1 : 0;
