import { setImmediate as nextTick } from "node:timers/promises";
import type { Client } from "./client.js";
import { describe } from "./errors.js";
import type { CallContext, Options } from "./options.js";
import type { Event, PermissionAsked, QuestionAsked, ToolCall } from "./types.js";

/** The server may hang up on a larger body before it can say why. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;

/** Something that a call waits for from the host. */
interface Duty {
  path: string;
  answer(context: CallContext): Promise<object>;
  /** What is sent if the answer throws, or the server does not accept it. */
  refusal(error: unknown): object;
}

/** Runs the host's permission and question callbacks and its tools, and posts what they give. */
export class Responder {
  readonly #client: Client;
  readonly #path: string;
  readonly #options: Options;
  readonly #onFailure: (error: unknown) => void;
  /** By call, which waits for one thing at a time. */
  readonly #working = new Map<string, AbortController>();

  constructor(client: Client, path: string, options: Options, onFailure: (error: unknown) => void) {
    this.#client = client;
    this.#path = path;
    this.#options = options;
    this.#onFailure = onFailure;
  }

  follow(event: Event): void {
    if (event.type === "permission.asked") this.#begin(event.id, this.#permission(event));
    if (event.type === "question.asked") this.#begin(event.id, this.#question(event));
    if (event.type === "tool.dispatched") this.#begin(event.id, this.#tool(event));
    if (event.type === "session.end") this.abandon();
    if (event.type === "permission.decided" || event.type === "tool.result") {
      this.#working.get(event.id)?.abort();
      this.#working.delete(event.id);
    }
  }

  abandon(): void {
    for (const work of this.#working.values()) work.abort();
    this.#working.clear();
  }

  #permission(request: PermissionAsked): Duty | undefined {
    const { onPermission } = this.#options;
    if (!onPermission) return undefined;
    return {
      path: `permissions/${encodeURIComponent(request.request)}`,
      async answer(context) {
        const reply = await onPermission(request, context);
        return typeof reply === "string" ? { reply } : { reply: reply.reply, message: reply.message };
      },
      refusal: () => ({ reply: "reject", message: "The host's callback failed." }),
    };
  }

  #question(request: QuestionAsked): Duty | undefined {
    const { onQuestion } = this.#options;
    if (!onQuestion) return undefined;
    return {
      path: `questions/${encodeURIComponent(request.request)}`,
      answer: async (context) => ({ answers: await onQuestion(request, context) }),
      refusal: () => ({ answers: [] }),
    };
  }

  #tool(call: ToolCall): Duty {
    const tool = this.#options.tools?.custom?.find(({ name }) => name === call.tool);
    return {
      path: `tool-results/${encodeURIComponent(call.id)}`,
      async answer(context) {
        if (!tool) throw new Error(`The host has no tool \`${call.tool}\`.`);
        const output = await tool.execute(call.input, context);
        return { output: typeof output === "string" ? output : (JSON.stringify(output) ?? "") };
      },
      refusal: (error) => ({ error: describe(error) }),
    };
  }

  #begin(call: string, duty: Duty | undefined): void {
    // A request's event comes again whenever its countdown starts or stops.
    if (!duty || this.#working.has(call)) return;
    const work = new AbortController();
    this.#working.set(call, work);
    this.#perform(duty, work.signal).catch((error) => work.signal.aborted || this.#onFailure(error));
  }

  async #perform(duty: Duty, signal: AbortSignal): Promise<void> {
    // After a reconnection, the event that settles this may be right behind it.
    await nextTick();
    const path = `${this.#path}/${duty.path}`;
    try {
      signal.throwIfAborted();
      const answer = await duty.answer({ signal });
      signal.throwIfAborted();
      if (Buffer.byteLength(JSON.stringify(answer)) > MAX_BODY_BYTES) throw new Error("The result is over 4 MiB.");
      await this.#client.settle(path, answer, signal);
    } catch (error) {
      if (!signal.aborted) await this.#client.settle(path, duty.refusal(error), signal);
    }
  }
}
