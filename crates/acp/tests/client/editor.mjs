// An editor made of the protocol's own client library, which checks each message against the schema.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";

assert.ok(process.env.TOPROPE_BINARY, "Set TOPROPE_BINARY to the toprope binary.");

export const call = (tool, input) => ({ calls: [{ tool, input }] });
export const bash = (command) => call("bash", { command });
export const choose = (optionId) => ({ outcome: { outcome: "selected", optionId } });

export async function until(condition) {
  for (let waited = 0; !condition(); waited += 10) {
    assert.ok(waited < 20_000, `Never true: ${condition}`);
    await sleep(10);
  }
}

/** A scratch home and project, with a model that gives `replies` and then "Done.". */
export function scratch(t, replies = [], files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toprope-acp-")));
  const cwd = join(root, "project");
  const script = [...replies, { text: "Done." }].map((reply) => JSON.stringify(reply)).join("\n");
  for (const [name, text] of Object.entries({ "replies.jsonl": script, ...files })) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const editors = [];
  t.after(async () => {
    for (const editor of editors) await editor.quit();
    rmSync(root, { recursive: true, force: true });
  });
  return {
    cwd,
    has: (name) => existsSync(join(cwd, name)),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    async start({ env, args = ["--model", "script/replies.jsonl"], onAsk } = {}) {
      const editor = new Editor(cwd, args, { PATH: process.env.PATH, HOME: join(root, "home"), ...env }, onAsk);
      editors.push(editor);
      editor.hello = await editor.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
      return editor;
    },
  };
}

class Editor {
  updates = [];
  asked = [];

  constructor(cwd, args, env, onAsk) {
    this.cwd = cwd;
    this.child = spawn(process.env.TOPROPE_BINARY, ["acp", ...args], { env, stdio: ["pipe", "pipe", "inherit"] });
    this.exited = once(this.child, "exit");
    this.connection = acp
      .client({ name: "test" })
      .onNotification("session/update", ({ params }) => void this.updates.push(params.update))
      .onRequest("session/request_permission", (context) => {
        this.asked.push(context.params);
        return onAsk(context);
      })
      .connect(acp.ndJsonStream(Writable.toWeb(this.child.stdin), Readable.toWeb(this.child.stdout)));
  }

  async request(method, params = {}) {
    const result = await this.connection.agent.request(method, { sessionId: this.sessionId, ...params });
    // The library hands over notifications a few ticks after it has read them.
    await sleep(0);
    return result;
  }

  async open(mcpServers = []) {
    const session = await this.request("session/new", { cwd: this.cwd, mcpServers });
    this.sessionId = session.sessionId;
    return session;
  }

  prompt(text = "Go.", ...more) {
    return this.request("session/prompt", { prompt: [{ type: "text", text }, ...more] });
  }

  cancel() {
    return this.connection.agent.notify("session/cancel", { sessionId: this.sessionId });
  }

  of(kind) {
    return this.updates.filter((update) => update.sessionUpdate === kind);
  }

  text(kind = "agent_message_chunk") {
    return this.of(kind).reduce((all, update) => all + update.content.text, "");
  }

  get results() {
    return this.of("tool_call_update").filter((update) => update.rawOutput);
  }

  async quit() {
    this.child.stdin.end();
    return (await this.exited)[0];
  }
}
