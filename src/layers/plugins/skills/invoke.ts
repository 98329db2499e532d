import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import type { JsonObject } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { SettingsService } from "../../../services/Settings.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import type { Entry } from "./discover.js"
import { readMarkdown } from "../../shared/config/markdownFile.js"

const placeholder = /\$ARGUMENTS\b|\$\{(CLAUDE_PLUGIN_ROOT|CLAUDE_SKILL_DIR|CLAUDE_SESSION_ID)\}/g

/** Claude Code runs these as it expands the file. Here the model does, so that rules and approval apply. */
const inlineCommand = /(^|\s)!`|^```!/m

export interface Invocation {
  readonly session: SessionHandle
  readonly settings: SettingsService
  /** What the person typed after the name. */
  readonly args: string
}

/** In one pass, so that nothing in the arguments is taken for a placeholder. */
const expand = ({ shelf, file }: Entry, body: string, { session, args }: Invocation): string => {
  // The sandbox shows the folder where it really is, and may hide the way there.
  const folder = realPathOf(path.dirname(file))
  const variables: Record<string, string | undefined> = {
    CLAUDE_PLUGIN_ROOT: shelf.plugin && realPathOf(shelf.plugin.root),
    CLAUDE_SKILL_DIR: folder,
    CLAUDE_SESSION_ID: session.id
  }
  return [
    shelf.kind === "skills" && `This skill's files are in ${folder}, and its relative paths start there.`,
    body.replace(placeholder, (whole, name?: string) => (name === undefined ? args : (variables[name] ?? whole))),
    inlineCommand.test(body) && 'The commands marked with "!" above have not been run. Run them first.',
    args !== "" && !/\$ARGUMENTS\b/.test(body) && `Arguments: ${args}`
  ]
    .filter((part) => part)
    .join("\n\n")
}

const read = ({ file, shelf }: Entry, { limits }: SettingsService): ReturnType<typeof readMarkdown> =>
  Effect.suspend(() => {
    const refusal = shelf.guard?.(file)
    return refusal === undefined
      ? readMarkdown(file, limits)
      : new ConfigError({ file, problem: `Not loaded: ${refusal}.` })
  })

const headerOf = (
  { name, file, shelf, hasHooks }: Entry,
  frontmatter: JsonObject,
  { session, settings }: Omit<Invocation, "args">
): Effect.Effect<PointInput<"skill/invoked">> =>
  Effect.gen(function* () {
    // Hooks that turned up after the session began are in a file that nothing kept the model from writing.
    const trusted = shelf.guard === undefined || (hasHooks && (yield* settings.trusts(session.workspace)))
    return { name, path: file, frontmatter, trusted }
  })

/** What invoking it now would tell the listeners. */
export const recall = (
  entry: Entry,
  invocation: Omit<Invocation, "args">
): Effect.Effect<PointInput<"skill/invoked">, ConfigError> =>
  Effect.flatMap(read(entry, invocation.settings), ({ frontmatter }) => headerOf(entry, frontmatter, invocation))

/** The file as it is now, as text for the model. */
export const invoke = (entry: Entry, invocation: Invocation): Effect.Effect<string, ConfigError> =>
  Effect.gen(function* () {
    const { file, shelf } = entry
    const { session, settings } = invocation
    const { frontmatter, body } = yield* read(entry, settings)
    const text = expand(entry, body, invocation)
    if (text === "") return yield* new ConfigError({ file, problem: "The file has no text to send." })
    if (shelf.kind === "skills" || "hooks" in frontmatter) {
      yield* session.emit("skill/invoked", yield* headerOf(entry, frontmatter, invocation))
    }
    return text
  })
