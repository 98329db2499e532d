import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { actingUser, mayUsePreset } from "../../../services/ActingUser.js"
import type { Command, CommandInfo } from "../../../services/Command.js"
import * as Plugin from "../../../services/Plugin.js"
import { Presets } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { oneLine } from "../../shared/text/clip.js"
import { chatOnly, clearInfo, exitInfo } from "./leaving.js"
import { permissionCommand } from "./permission.js"
import { choices, table } from "./table.js"
import { usageCommand } from "./usage.js"

const help: Command<Session> = {
  name: "help",
  description: "List the commands.",
  handler: () =>
    Effect.map(Session, ({ commands }) =>
      table(
        commands
          .filter(({ description }) => description !== chatOnly)
          .map(({ name, hint = "", description }) => [`/${name} ${hint}`.trim(), oneLine(description, 200)])
      )
    )
}

const preset: Command<Session | Presets> = {
  name: "preset",
  description: "List the presets, or switch before the first turn.",
  hint: "[id]",
  handler: (id) =>
    Effect.gen(function* () {
      const session = yield* Session
      if (id === "") {
        const user = yield* actingUser
        const presets = (yield* (yield* Presets).list).filter((each) => mayUsePreset(user, each.id))
        const rows = presets.map(({ id, name, description, broken }): [string, string] => [
          id,
          broken === undefined ? (description ?? name ?? "") : `Broken: ${broken}`
        ])
        return choices(rows, session.preset)
      }
      if (id !== session.preset) yield* session.recompose(id)
      return `Preset: ${session.preset}`
    })
}

const model: Command<Session> = {
  name: "model",
  description: "Show the model, or switch to another.",
  hint: "[provider/name]",
  handler: (name) =>
    Effect.gen(function* () {
      const session = yield* Session
      if (name !== "") yield* session.setModel(name)
      return `Model: ${session.model ?? "none"}`
    })
}

/** A placeholder for a command that only the chat can carry out. The chat shadows it with the real command. */
const forChat = (info: CommandInfo): Command => ({
  ...info,
  description: chatOnly,
  handler: () => Effect.fail(`/${info.name} works only in the terminal chat.`)
})

const commands: ReadonlyArray<Command<Session | Presets | Settings>> = [
  help,
  permissionCommand,
  preset,
  model,
  usageCommand,
  forChat(clearInfo),
  forChat(exitInfo)
]

/** The standard slash commands. List it in the host's `plugins`, and every preset has them. */
export const plugin: Plugin.Plugin<never, Registry | Presets | Settings> = Plugin.make({
  name: "commands",
  standing: Layer.scopedDiscard(Effect.forEach(commands, Registry.command))
})
