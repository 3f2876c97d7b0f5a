import type { ApiErrorCode } from "./types.js";

/** The server's codes, and those for what only the SDK can see. */
export type TopropeErrorCode =
  ApiErrorCode | "binary_not_found" | "server_exited" | "connection_lost" | "session_closed";

/** A hard error. Degradation is never one: it comes as a notice. */
export class TopropeError extends Error {
  override readonly name = "TopropeError";
  readonly code: TopropeErrorCode;
  /** What to do next. */
  readonly hint: string;

  constructor(error: { code: TopropeErrorCode; message: string; hint: string }, options?: ErrorOptions) {
    super(error.message, options);
    this.code = error.code;
    this.hint = error.hint;
  }
}

export function invalid(message: string, hint: string): TopropeError {
  return new TopropeError({ code: "invalid_options", message, hint });
}

export function hasCode(error: unknown, ...codes: TopropeErrorCode[]): boolean {
  return error instanceof TopropeError && codes.includes(error.code);
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
