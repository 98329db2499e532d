// A module of its own, so that the Bash parser is imported only when a line has to be read.
import { parseLine } from "./shellLine.js"
import { readingsOf } from "./wrappedCommands.js"

/** Far longer than a line that a model writes, and still quick to parse. */
const maxLength = 200_000

/** Each command of a line, followed by those that it wraps. None if the line cannot be read. */
export const lineCommands = (line: string): ReadonlyArray<ReadonlyArray<string>> =>
  (line.length > maxLength ? undefined : parseLine(line))?.commands.flatMap((words) =>
    readingsOf(words.map(({ value }) => value))
  ) ?? []
