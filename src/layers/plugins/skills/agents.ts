/** An `agents/*.md` file: as a kind of subagent for its parent, and as skills and hooks for the subagent itself. */
import * as Effect from "effect/Effect"
import type { AgentType } from "../../../services/AgentType.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { pluginMessage } from "../../../services/Message.js"
import type { NoticesService } from "../../../services/Notices.js"
import { is } from "../../../services/SessionEvent.js"
import { listField, type MarkdownFile, textField } from "../../shared/config/markdownFile.js"
import { toText } from "../../shared/text/json.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { narrowingOf, unknownDenials } from "./agentTools.js"
import { type SkillEntry, otherNames } from "./discover.js"
import { headerOf, type SkillInvocation, invoke, read, valuesOf } from "./invoke.js"
import { asText } from "./placeholders.js"

const usedKeys = ["name", "description", "tools", "disallowedTools", "model", "maxTurns", "skills", "hooks", "color"]

/** The model's name here, or undefined for the parent's. */
const modelOf = (
  given: string | undefined,
  { session, settings }: SkillInvocation,
  warn: (text: string) => void
): string | undefined => {
  if (given === undefined || given === "inherit") return undefined
  const aliases = new Map(Object.entries(settings.modelAliases ?? {}))
  const name = aliases.get(given) ?? aliases.get(given.toLowerCase())
  if (name !== undefined) return name === "inherit" ? undefined : name
  if (given.includes("/")) return given
  if (given.startsWith("claude-") && session.model?.startsWith("anthropic/")) return `anthropic/${given}`
  warn(
    `Agents that ask for the model "${given}" run on the session's. To choose one, set modelAliases.${given} in the profile.`
  )
  return undefined
}

/** A misspelt `tools` or `disallowedTools` is an error, since the agent would keep tools that it was meant to lose. */
const checkKeys = (
  { file }: SkillEntry,
  markdown: MarkdownFile,
  warn: (text: string) => void
): Effect.Effect<void, ConfigError> =>
  Effect.gen(function* () {
    const isHonoured = (key: string): boolean =>
      usedKeys.includes(key) || (key === "permissionMode" && /^(plan|default)$/.test(textField(markdown, key) ?? ""))
    const unused = Object.keys(markdown.frontmatter).filter((key) => !isHonoured(key))
    const misspelt = unused.find((key) => /^((dis)?allowed[-_ ]?)?tools?$/i.test(key))
    if (misspelt !== undefined) {
      return yield* new ConfigError({
        file,
        field: misspelt,
        problem: 'An agent has "tools" and "disallowedTools". Rename this key.'
      })
    }
    if (unused.length > 0) warn(`${file}: not applied: ${unused.join(", ")}.`)
  })

const maxStepsOf = (
  { file }: SkillEntry,
  { frontmatter }: MarkdownFile
): Effect.Effect<number | undefined, ConfigError> => {
  const given = toText(frontmatter["maxTurns"] ?? "").trim()
  if (given === "" || /^[1-9]\d{0,8}$/.test(given)) return Effect.succeed(given === "" ? undefined : Number(given))
  return new ConfigError({ file, field: "maxTurns", problem: "Expected a whole number, 1 or more." })
}

/** The file is read again at each use. Each warning is given once. */
export const agentTypesOf = (
  entries: ReadonlyArray<SkillEntry>,
  invocation: SkillInvocation,
  notices: NoticesService
): Array<AgentType> => {
  const told = new Set<string>()
  const load = Effect.fnUntraced(function* (entry: SkillEntry) {
    const markdown = yield* read(entry, invocation.settings)
    const warnings: Array<string> = []
    const warn = (text: string): void => void (told.has(text) || warnings.push(text), told.add(text))
    yield* checkKeys(entry, markdown, warn)
    const offered = invocation.session.tools.map(({ name }) => name)
    for (const name of unknownDenials(markdown, offered)) {
      warn(`${entry.file}: disallowedTools names "${name}", which is not a tool here.${didYouMean(name, offered)}`)
    }
    const maxSteps = yield* maxStepsOf(entry, markdown)
    const options = {
      persona:
        asText(markdown.body, { ...valuesOf(entry, markdown, invocation, "$ARGUMENTS"), numbered: false }) || undefined,
      model: modelOf(textField(markdown, "model"), invocation, warn),
      sandbox: textField(markdown, "permissionMode") === "plan" ? ("read-only" as const) : undefined,
      limits: maxSteps === undefined ? undefined : { maxSteps },
      ...narrowingOf(markdown)
    }
    for (const text of warnings) yield* notices.report({ level: "warning", text })
    return options
  })
  return entries.map((entry) => ({ name: entry.name, description: entry.description, load: load(entry) }))
}

/** In the subagent, as it starts or resumes: the file's hooks and, the first time, the skills that it names. */
export const equip = Effect.fnUntraced(function* (
  agent: SkillEntry,
  skills: ReadonlyArray<SkillEntry>,
  invocation: SkillInvocation,
  notices: NoticesService
) {
  const { session, settings } = invocation
  const markdown = yield* read(agent, settings)
  if ("hooks" in markdown.frontmatter)
    yield* session.emit("skill/invoked", yield* headerOf(agent, markdown, invocation))
  if (session.log.slice(session.header.seedLength).some(is("turn/start"))) return

  const byName = new Map([...otherNames(skills), ...skills.map((skill) => [skill.name, skill] as const)])
  for (const name of listField(markdown, "skills") ?? []) {
    const skill = byName.get(`${agent.name.replace(/[^:]*$/, "")}${name}`) ?? byName.get(name)
    if (skill === undefined) {
      const text = `${agent.file}: skills: there is no skill "${name}".${didYouMean(name, byName.keys())}`
      yield* notices.report({ level: "warning", text })
    } else {
      const message = pluginMessage("tool-skill", yield* invoke(skill, invocation))
      yield* session.inject({ ...message, id: `skill-${skill.name}`, source: { ...message.source, skill: skill.name } })
    }
  }
})
