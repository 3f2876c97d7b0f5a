import type { Event } from "./types.js";

/** Events for one reader, kept until it takes them, so that a slow reader never holds up a callback. */
export class Feed {
  #waiting: Event[] = [];
  #ending: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;

  push(event: Event): void {
    this.#waiting.push(event);
    this.#wake?.();
  }

  /** The reader gets what has been pushed, and then the error if there is one. */
  end(error?: unknown): void {
    this.#ending ??= { error };
    this.#wake?.();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Event> {
    for (;;) {
      if (this.#waiting.length > 0) yield* this.#waiting.splice(0);
      else if (this.#ending?.error) throw this.#ending.error;
      else if (this.#ending) return;
      else await this.#wait();
    }
  }

  /** The connection does not keep the process alive, so someone who waits for it must. */
  async #wait(): Promise<void> {
    const keepAlive = setInterval(() => {}, 2 ** 30);
    await new Promise<void>((wake) => {
      this.#wake = wake;
    });
    clearInterval(keepAlive);
  }
}
