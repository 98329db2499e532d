import * as Cause from "effect/Cause"
import * as Logger from "effect/Logger"
import { printable } from "../../layers/shared/printable.js"

const spellOut = (_: string, value: unknown): unknown =>
  typeof value === "string" || typeof value === "bigint" ? printable(String(value)) : value

const write = (entry: object): void => void process.stderr.write(`${JSON.stringify(entry, spellOut)}\n`)

/** One flat JSON object for each entry, on standard error: `time`, `level`, `message`, then the entry's own fields. */
export const jsonLogger: Logger.Logger<unknown, void> = Logger.make(({ date, logLevel, message, annotations, cause }) =>
  write({
    time: date.toISOString(),
    level: logLevel.label.toLowerCase(),
    message: [message].flat().map(String).join(" "),
    ...Object.fromEntries(annotations),
    ...(!Cause.isEmpty(cause) && { cause: Cause.pretty(cause) })
  })
)
