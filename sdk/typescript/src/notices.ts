import type { Options } from "./options.js";
import type { Event, Notice } from "./types.js";

/** Gives notices to the host's callbacks, and says which are left for the event stream. */
export class NoticeRouter {
  readonly #options: Options;
  /** The notices of assembly, which the first run raises again, and whether a callback took each. */
  readonly #opening = new Map<string, boolean>();

  constructor(options: Options) {
    this.#options = options;
  }

  async open(notices: Notice[]): Promise<void> {
    for (const notice of notices) this.#opening.set(identity(notice), await this.#deliver(notice));
  }

  /** Whether the event is a notice that has been dealt with. */
  async takes(event: Event): Promise<boolean> {
    if (event.type === "session.end") this.#opening.clear();
    if (event.type === "notice.cleared") this.#opening.delete(identity(event));
    if (event.type !== "turn.error" || event.scope !== "sdk.notice") return false;
    const { code, source, severity, subject, message, hint, detail } = event;
    return (
      this.#opening.get(identity(event)) ?? this.#deliver({ code, source, severity, subject, message, hint, detail })
    );
  }

  async #deliver(notice: Notice): Promise<boolean> {
    const { onWarning, onPlatformWarning } = this.#options;
    const callbacks = [onWarning, notice.source === "platform" ? onPlatformWarning : undefined];
    const calls = callbacks.filter((callback) => callback !== undefined).map(async (callback) => callback(notice));
    return calls.length > 0 && (await Promise.allSettled(calls)).every(({ status }) => status === "fulfilled");
  }
}

function identity(notice: Pick<Notice, "code" | "subject">): string {
  return JSON.stringify([notice.code, notice.subject]);
}
