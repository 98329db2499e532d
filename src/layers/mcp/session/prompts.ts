import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Command } from "../../../services/Command.js"
import type { McpPrompt, McpServer } from "../../../services/McpSupervisor.js"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"
import { asObject, objectsIn } from "../../shared/text/json.js"
import { callerFor } from "./elicitation.js"
import { contentOf } from "./results.js"
import type { CallNeeds } from "./tools.js"

const word = /(?:([^\s="']+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))/g

/** `name=value` sets that argument. Other words fill the rest in order, and the last takes all that are left. */
const parseArguments = (prompt: McpPrompt, line: string): Either.Either<Record<string, string>, string> => {
  const names = prompt.arguments.map(({ name }) => name)
  const values = new Map<string, string>()
  const words: Array<string> = []
  for (const [whole, name, doubleQuoted, singleQuoted, bare] of line.matchAll(word)) {
    const value = doubleQuoted ?? singleQuoted ?? bare ?? ""
    if (name !== undefined && names.includes(name)) values.set(name, value)
    else words.push(name === undefined ? value : whole)
  }
  const open = names.filter((name) => !values.has(name))
  if (open.length === 0 && words.length > 0) return Either.left("There are too many arguments.")
  for (const [index, name] of open.slice(0, words.length).entries()) {
    // A sole argument, such as a piece of code, keeps its line breaks and quotes.
    const rest = names.length === 1 && words.length > 1 ? line : words.slice(index).join(" ")
    values.set(name, index === open.length - 1 ? rest : (words[index] ?? ""))
  }
  const missing = prompt.arguments.find(({ name, required }) => required && !values.has(name))
  return missing ? Either.left(`"${missing.name}" is missing.`) : Either.right(Object.fromEntries(values))
}

/** A prompt starts one turn, so a conversation in it is written out with its roles. */
const blocksOf = (messages: ReadonlyArray<JsonObject>): Array<JsonObject> => {
  const hasReplies = messages.some(({ role }) => role === "assistant")
  return messages.flatMap(({ role, content }) => [
    ...(hasReplies ? [{ type: "text", text: role === "assistant" ? "Assistant:" : "User:" }] : []),
    ...[content].flat().map(asObject)
  ])
}

const commandNameOf = (server: string, prompt: string): string =>
  `mcp__${server}__${prompt}`.toLowerCase().replace(/[^a-z0-9_:-]/g, "_")

export const commandOf = (server: McpServer, prompt: McpPrompt): Command<CallNeeds> => {
  const name = commandNameOf(server.name, prompt.name)
  const hint = prompt.arguments.map((each) => (each.required ? `<${each.name}>` : `[${each.name}]`)).join(" ")
  return {
    name,
    description: oneLine(prompt.description || `A prompt of MCP server ${server.name}.`, 200),
    hint: hint || undefined,
    handler: (line) =>
      Effect.gen(function* () {
        const args = yield* Either.mapLeft(parseArguments(prompt, line), (fault) =>
          `${fault} Use: /${name} ${hint}`.trim()
        )
        const params = { name: prompt.name, arguments: args }
        const { messages } = yield* server.request("prompts/get", params, yield* callerFor(server.name))
        const content = yield* contentOf(blocksOf(objectsIn(messages)))
        return content.length > 0
          ? { prompt: content }
          : yield* Effect.fail(`MCP server ${server.name} gave an empty prompt.`)
      })
  }
}
