import * as Data from "effect/Data"

/** A fault in something that a person wrote: a preset, a profile, a flag. */
export class ConfigError extends Data.TaggedError("ConfigError")<{
  /** What is wrong, and what to do. */
  readonly problem: string
  readonly file?: string | undefined
  readonly line?: number | undefined
  readonly field?: string | undefined
}> {
  override get message(): string {
    const place = this.file === undefined || this.line === undefined ? this.file : `${this.file}:${this.line}`
    return [place, this.field, this.problem].filter((part) => part !== undefined && part !== "").join(": ")
  }
}
