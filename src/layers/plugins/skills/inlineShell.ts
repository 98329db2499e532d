/** The lines that a command marks with "!". They run before its prompt is sent, and their output takes their place. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ConfigError } from "../../../services/ConfigError.js"
import { textOf } from "../../../services/Message.js"
import { Permissions } from "../../../services/Permissions.js"
import type { SessionHandle } from "../../../services/Session.js"
import { listField, type MarkdownFile } from "../../shared/config/markdownFile.js"
import { oneLine } from "../../shared/text/clip.js"
import { asShell, asText, type Values, withArguments } from "./placeholders.js"
import { withStateOpen } from "./stateFolders.js"

const marked = /(^[ \t]*```![^]*?```|(?<=^|\s)!`[^`]+`)/m

/** Prose at the even indexes, and marked lines at the odd ones. */
export const piecesOf = (body: string): Array<string> => body.split(marked)

const scriptOf = (piece: string): string => piece.replace(/^\s*(?:```!|!`)|`+$/g, "").trim()

/** Claude Code runs these read-only git commands even if `allowed-tools` omits them, and command files rely on that. */
const gitQueries = ["git status:*", "git diff:*", "git log:*", "git branch --show-current"].map(
  (each) => `Bash(${each})`
)

const shellRulesOf = (markdown: MarkdownFile): Array<string> =>
  (listField(markdown, "allowed-tools") ?? []).filter((rule) => /^bash(\(|$)/i.test(rule))

/** The file's marked lines, if its `allowed-tools` could let any run. */
export const inlineScriptsOf = (markdown: MarkdownFile): Array<string> =>
  shellRulesOf(markdown).length === 0
    ? []
    : piecesOf(markdown.body).flatMap((piece, index) => (index % 2 === 1 ? [scriptOf(piece)] : []))

/**
 * Whether the rules allow this line. Folder variables get plain stand-ins, since real paths may have spaces or stars.
 */
const covers = Effect.fnUntraced(function* (
  rules: ReadonlyArray<string>,
  script: string,
  workspace: string,
  values: Values
) {
  const permissions = yield* Effect.serviceOption(Permissions)
  // A here-document has quoting of its own, which would turn a parameter into text.
  if (Option.isNone(permissions) || (script.includes("<<") && asShell(script, values) !== script)) return false
  const plain = {
    ...values,
    variables: Object.fromEntries(Object.keys(values.variables).map((name) => [name, `/${name}`]))
  }
  const { kind } = yield* permissions.value.judge({
    toolName: "bash",
    access: "external",
    subject: { kind: "command", command: asShell(script, plain) },
    listener: undefined,
    workspace,
    sandbox: "read-only",
    rules: [{ allow: rules.map((rule) => asText(rule, { ...plain, args: "" })) }],
    grants: []
  })
  return kind === "allow"
})

export interface Typed {
  readonly session: SessionHandle
  readonly name: string
  readonly file: string
  readonly markdown: MarkdownFile
  readonly values: Values
}

/** The output of a marked line, or undefined if it is not one that may run. A refusal or a failure ends the command. */
export const runInline = Effect.fnUntraced(function* (piece: string, { session, name, file, markdown, values }: Typed) {
  const script = scriptOf(piece)
  const rules = shellRulesOf(markdown)
  if (!session.tools.some((tool) => tool.name === "bash")) return undefined
  const isListed = yield* covers(rules, script, session.workspace, values)
  if (!isListed && !(yield* covers(gitQueries, script, session.workspace, values))) return undefined

  const caller = `/${name}`
  // A line that reads no variable and runs no script goes as it is, which is how the person would want to see it.
  const command = /[$/]/.test(script) ? withArguments(asShell(script, values), values) : script
  const call = session.callTool("bash", { command }, { caller })
  const { content, isError } = yield* isListed
    ? withStateOpen(call, { session, caller, data: values.variables["CLAUDE_PLUGIN_DATA"] })
    : call
  if (!isError) return textOf(content)
  return yield* new ConfigError({
    file,
    problem: `Nothing was sent, because "${oneLine(script, 120)}" failed:\n${textOf(content)}`
  })
})
