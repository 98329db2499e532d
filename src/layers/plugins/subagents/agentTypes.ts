/** `subagent_type`: the kinds of subagent that the listeners on `subagent/types` offer. */
import * as Effect from "effect/Effect"
import type { AgentType } from "../../../services/AgentType.js"
import { Session } from "../../../services/Session.js"
import type { DelegateOptions } from "../../../services/Sessions.js"
import { ToolError } from "../../../services/Tool.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { generalPurpose } from "../../shared/tools/agentType.js"
import { settledSection } from "../../shared/log/settledSection.js"
import { namesTool } from "../../shared/tools/toolFilter.js"
import { isWider } from "../../../services/Permissions.js"

const maxListChars = 16_000

const available: Effect.Effect<Array<AgentType>, never, Session> = Effect.gen(function* () {
  const lists = yield* (yield* Session).emit("subagent/types", undefined)
  return [...new Map(lists.flat().map((type) => [type.name, type])).values()].sort((a, b) => (a.name < b.name ? -1 : 1))
})

/** Lists them in the system prompt of each session that has the tool. */
export const listAgentTypes = (toolName: string): ReturnType<typeof settledSection> =>
  settledSection({
    name: `agent-types-${toolName}`,
    order: 410,
    news: (list) =>
      `The types of ${toolName} have changed. ${list === "" ? "There are none now." : `This list replaces the earlier one.\n\n${list}`}`,
    text: Effect.gen(function* () {
      const types = yield* available
      if (types.length === 0 || !(yield* Session).tools.some(({ name }) => name === toolName)) return ""
      return [
        `# Types of ${toolName}`,
        `When a task fits one of these, or you are told to launch that agent, call ${toolName} with it as subagent_type.`,
        ...types.map(
          ({ name, description }) => `- ${name}: ${oneLine(description, Math.ceil(maxListChars / types.length))}`
        )
      ].join("\n")
    })
  })

/** Applies the agent type to `options`. The type cannot give back tools or access that `options` withholds. */
export const asAgentType = Effect.fnUntraced(function* (asked: string = generalPurpose, options: DelegateOptions) {
  const types = yield* available
  const type = types.find(({ name }) => name === asked)
  if (type === undefined && asked === generalPurpose) return options
  if (type === undefined) {
    const names = [generalPurpose, ...types.map(({ name }) => name)]
    const message = `There is no subagent_type "${asked}".${didYouMean(asked, names)} The types are: ${names.join(", ")}.`
    return yield* new ToolError({ code: "INVALID_ARGS", message })
  }
  const own = yield* Effect.mapError(
    type.load,
    (error) => new ToolError({ code: "SUBAGENT_FAILED", message: describeError(error) })
  )
  const [outer, inner] = [options.toolFilter?.allow, own.toolFilter?.allow]
  const allow =
    outer && inner
      ? [...outer, ...inner].filter((name) => namesTool(outer, name) && namesTool(inner, name))
      : (outer ?? inner)
  const deny = [...(options.toolFilter?.deny ?? []), ...(own.toolFilter?.deny ?? [])]
  return {
    ...options,
    agentType: type.name,
    persona: own.persona ?? options.persona,
    model: own.model ?? options.model,
    sandbox: own.sandbox && !(options.sandbox && isWider(own.sandbox, options.sandbox)) ? own.sandbox : options.sandbox,
    limits: own.limits,
    deny: own.deny,
    toolFilter: { allow, deny, only: own.toolFilter?.only }
  } satisfies DelegateOptions
})
