import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Content } from "./Message.js"

export interface CommandInfo {
  /** Lower case: a letter, then letters, digits, `_`, `-` or `:`. */
  readonly name: string
  readonly description: string
  /** What to type after the name, such as `[preset]`. */
  readonly hint?: string | undefined
}

/** Text for the person, or a prompt that starts a turn. */
export type CommandReply = string | { readonly prompt: string | ReadonlyArray<Content> }

/** A slash command. Neither its input nor its text reaches the model. */
export interface Command<out R = never> extends CommandInfo {
  /** False keeps the arguments out of the log. */
  readonly recordInput?: boolean | undefined
  /** `args` is the trimmed rest of the line. A failure's message is shown to the person. */
  readonly handler: (args: string) => Effect.Effect<CommandReply | void, unknown, R>
}

export class UnknownCommand extends Data.TaggedError("UnknownCommand")<{
  readonly command: string
  readonly suggestion: string | undefined
}> {
  override get message(): string {
    const hint = this.suggestion === undefined ? "/help lists the commands." : `Did you mean /${this.suggestion}?`
    return `Unknown command /${this.command}. ${hint}`
  }
}

const name = "[a-z][a-z0-9_:-]*"
const namePattern = new RegExp(`^${name}$`)
const linePattern = new RegExp(`^/(${name})(?:[ \\t\\r\\n]([^]*))?$`)

export const isCommandName = (text: string): boolean => namePattern.test(text)

/** A line is a command if it starts with `/` and a name. A path such as `/etc/hosts` is not. */
export const parseCommand = (line: string): { readonly name: string; readonly args: string } | undefined => {
  const match = linePattern.exec(line)
  return match?.[1] === undefined ? undefined : { name: match[1], args: (match[2] ?? "").trim() }
}
