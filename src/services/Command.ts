import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Content } from "./Message.js"

export interface CommandInfo {
  /** Lower case: a letter, then letters, digits, `_`, `-`, `.` or `:`. */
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

const namePattern = /^[a-z][a-z0-9_:.-]*$/

export const isCommandName = (text: string): boolean => namePattern.test(text)

/**
 * A line is a command if it starts with `/` and a name. A path such as `/etc/hosts` is not. A word with a dot or a
 * capital may be a file, as `/README.md` is, so it counts only if one of the `known` commands has that name.
 */
export const parseCommand = (
  line: string,
  known: ReadonlyArray<Pick<CommandInfo, "name">> = []
): { readonly name: string; readonly args: string } | undefined => {
  const [, word = "", rest = ""] = /^\/([^ \t\r\n]+)([^]*)$/.exec(line) ?? []
  const name = word.toLowerCase()
  const isCommand = /^[a-z][a-z0-9_:-]*$/.test(word) || known.some((command) => command.name === name)
  return isCommand ? { name, args: rest.trim() } : undefined
}
