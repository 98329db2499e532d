import type { PluginInfo } from "../../../services/DynamicPlugin.js"
import { pluginMessage, textOf, type UserMessage } from "../../../services/Message.js"
import { basePackage, halvesOf, summaryOf } from "./describe.js"

/** A word of its own, which may end a clause. An address or a scoped package's name is not one. */
const mention = /(?<=^|\s)@([a-z]{3,6}-\d+)(?=[.,;:!?)]*(?:\s|$))/g

const contextFor = (pluginId: string, plugin: PluginInfo | undefined): string => {
  const base = plugin && basePackage(plugin)
  if (plugin === undefined || base === undefined)
    return `Plugin ${pluginId} is unavailable: this session has no such plugin.`
  const { packageId, name, purpose, code } = base
  const facts = JSON.stringify(
    { ...summaryOf(plugin), basePackage: { packageId, name, purpose, ...halvesOf(code) } },
    null,
    2
  )
  return (
    `The person means this plugin:\n${facts.replaceAll("<", "\\u003c")}\n` +
    `To change it, read ${packageId} with cordis_inspect_self, then define a new package of the same plugin.`
  )
}

/** One message for each plugin that a person's messages name as `@pluginId`. */
export const mentionContext = (
  messages: ReadonlyArray<UserMessage>,
  list: () => ReadonlyArray<PluginInfo>
): Array<UserMessage> => {
  const texts = messages.filter(({ source }) => source.kind === "user").map(({ content }) => textOf(content))
  const ids = new Set(texts.flatMap((text) => [...text.matchAll(mention)].flatMap((match) => match[1] ?? [])))
  return [...ids].map((id) => {
    const context = contextFor(
      id,
      list().find(({ pluginId }) => pluginId === id)
    )
    return pluginMessage("tool-cordis", `<cordis_dynamic_plugin_context>\n${context}\n</cordis_dynamic_plugin_context>`)
  })
}
