import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import type { JsonObject } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { SettingsService } from "../../../services/Settings.js"
import { type MarkdownFile, readMarkdown, textField } from "../../shared/config/markdownFile.js"
import { dataFolderOf } from "../../shared/config/pluginFolder.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import type { SkillEntry } from "./discover.js"
import { inlineScriptsOf, piecesOf, runInline } from "./inlineShell.js"
import { asText, usesArguments, type Values } from "./placeholders.js"
import { isUnderFirstDigest } from "./shelves.js"

export interface SkillInvocation {
  readonly session: SessionHandle
  readonly settings: SettingsService
}

export const valuesOf = (
  { shelf: { plugin }, file }: SkillEntry,
  markdown: MarkdownFile,
  { session, settings: { userHome } }: SkillInvocation,
  args: string
): Values => ({
  args,
  numbered: textField(markdown, "argument-hint") !== undefined,
  // Real paths, since the sandbox shows a folder where it really is, and may hide a link that leads to it.
  variables: {
    CLAUDE_PLUGIN_ROOT: plugin && realPathOf(plugin.root),
    CLAUDE_PLUGIN_DATA: plugin && userHome && dataFolderOf("claude-code", userHome, plugin.name),
    CLAUDE_SKILL_DIR: realPathOf(path.dirname(file)),
    CLAUDE_PROJECT_DIR: session.workspace,
    CLAUDE_SESSION_ID: session.id
  }
})

/** `outputs` has the output of each marked line that ran, by the index of its piece. */
const compose = (
  entry: SkillEntry,
  { body }: MarkdownFile,
  values: Values,
  outputs: ReadonlyMap<number, string>
): string => {
  const pieces = piecesOf(body)
  const folder = values.variables["CLAUDE_SKILL_DIR"]
  return [
    entry.shelf.kind === "skills" && `This skill's files are in ${folder}, and its relative paths start there.`,
    pieces.map((piece, index) => outputs.get(index) ?? asText(piece, values)).join(""),
    outputs.size < (pieces.length - 1) / 2 && 'The commands marked with "!" above have not been run. Run them first.',
    !usesArguments(body, values) && `Arguments: ${values.args}`
  ]
    .filter((part) => part)
    .join("\n\n")
}

/** The file as it is now. */
export const read = (
  { file, shelf }: SkillEntry,
  { limits }: SettingsService
): Effect.Effect<MarkdownFile, ConfigError> =>
  Effect.suspend(() => {
    const refusal = shelf.guard?.(file)
    return refusal === undefined
      ? readMarkdown(file, limits)
      : new ConfigError({ file, problem: `Not loaded: ${refusal}.` })
  })

/** In an agent's file, a `Stop` hook is for the subagent's end, so it becomes a `SubagentStop` hook. */
const withSubagentStop = ({ hooks, ...frontmatter }: JsonObject): JsonObject => {
  if (!Predicate.isRecord(hooks)) return { ...frontmatter, hooks }
  const { Stop, SubagentStop, ...others } = hooks
  return { ...frontmatter, hooks: { ...others, SubagentStop: [Stop ?? [], SubagentStop ?? []].flat() } }
}

/** What the listeners are told when the file is used. */
export const headerOf = (
  { name, file, shelf, hasHooks }: SkillEntry,
  { frontmatter }: MarkdownFile,
  { session: { workspace }, settings }: SkillInvocation
): Effect.Effect<PointInput<"skill/invoked">> =>
  Effect.gen(function* () {
    const trust = isUnderFirstDigest(shelf) ? settings.trusts(workspace) : settings.trusts(workspace, file, "prompts")
    // Hooks that were added after the session began are not trusted: the model could have written that file.
    const trusted = shelf.guard === undefined || (hasHooks && (yield* trust))
    return {
      name,
      path: file,
      frontmatter: shelf.kind === "agents" ? withSubagentStop(frontmatter) : frontmatter,
      trusted
    }
  })

/** What invoking it now would tell the listeners. */
export const recall = (
  entry: SkillEntry,
  invocation: SkillInvocation
): Effect.Effect<PointInput<"skill/invoked">, ConfigError> =>
  Effect.flatMap(read(entry, invocation.settings), (markdown) => headerOf(entry, markdown, invocation))

const deliver = Effect.fnUntraced(function* (
  entry: SkillEntry,
  markdown: MarkdownFile,
  invocation: SkillInvocation,
  text: string
) {
  if (text === "") return yield* new ConfigError({ file: entry.file, problem: "The file has no text to send." })
  if (entry.shelf.kind === "skills" || "hooks" in markdown.frontmatter) {
    yield* invocation.session.emit("skill/invoked", yield* headerOf(entry, markdown, invocation))
  }
  return text
})

/** Invokes a skill for the model. Inline shell never runs on the model's behalf. */
export const invoke = (entry: SkillEntry, invocation: SkillInvocation): Effect.Effect<string, ConfigError> =>
  Effect.flatMap(read(entry, invocation.settings), (markdown) =>
    deliver(entry, markdown, invocation, compose(entry, markdown, valuesOf(entry, markdown, invocation, ""), new Map()))
  )

const mayRunInline = Effect.fnUntraced(function* (
  { shelf, file }: SkillEntry,
  markdown: MarkdownFile,
  { session, settings }: SkillInvocation
) {
  if (inlineScriptsOf(markdown).length === 0) return false
  if (shelf.guard === undefined || (yield* settings.trusts(session.workspace, file, "prompts"))) return true
  yield* Notices.warn(
    `The "!" lines in ${file} are left to the model: the workspace is not trusted to run them. ` +
      "Run `bridle trust`, or pass --trust-workspace."
  )
  return false
})

/** For a command that the person typed. `args` is what followed the name. */
export const invokeTyped = (
  entry: SkillEntry,
  invocation: SkillInvocation,
  args: string
): Effect.Effect<string, ConfigError | StoreError, Notices> =>
  Effect.gen(function* () {
    const { session, settings } = invocation
    const markdown = yield* read(entry, settings)
    const values = valuesOf(entry, markdown, invocation, args)
    const unused = ["model", "context", "agent"].filter((key) => (textField(markdown, key) ?? "inherit") !== "inherit")
    if (unused.length > 0) {
      yield* Notices.warn(`${entry.file}: not applied: ${unused.join(", ")}. It runs in this session, on its model.`)
    }
    const outputs = new Map<number, string>()
    const pieces = (yield* mayRunInline(entry, markdown, invocation)) ? piecesOf(markdown.body) : []
    for (const [index, piece] of pieces.entries()) {
      const output = index % 2 === 1 ? yield* runInline(piece, { ...entry, session, markdown, values }) : undefined
      if (output !== undefined) outputs.set(index, output)
    }
    return yield* deliver(entry, markdown, invocation, compose(entry, markdown, values, outputs))
  })
