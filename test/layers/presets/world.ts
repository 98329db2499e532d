import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Host, type Limits, Presets, Sessions } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"

export const persona = (text: string, id = "persona") =>
  `- id: ${id}\n  name: persona\n  config: { text: ${JSON.stringify(text)}, includeRuntimeContext: false }\n`

/** A plugin module with `bridle` and `effect` in scope. */
export const pluginModule = (body: string) =>
  `import { Plugin, Registry, Tool } from "bridle"\nimport * as Context from "effect/Context"\n` +
  `import * as Effect from "effect/Effect"\nimport * as Layer from "effect/Layer"\n` +
  `import * as Schema from "effect/Schema"\n${body}`

/** Adds a prompt section with this expression's value. */
export const sectionModule = (text: string, imports = "") =>
  pluginModule(`${imports}
export default Plugin.make({ name: "section", standing: Layer.scopedDiscard(Registry.section({ name: "s", text: ${text} })) })`)

/** A host whose first preset root holds these files. */
export const presetWorld = (
  files: Record<string, unknown>,
  { limits, laterRoots = [] }: { limits?: Partial<Limits>; laterRoots?: Array<string> } = {}
) =>
  Effect.gen(function* () {
    const root = tempFolder(files)
    const model = ScriptedModel.make(() => "done")
    const warnings: Array<string> = []
    const onNotice = ({ text }: { text: string }) => Effect.sync(() => void warnings.push(text))
    const workspace = tempFolder()
    const host = yield* Layer.build(
      Host.layer({ model, presetRoots: [root, ...laterRoots], workspace, limits, onNotice })
    )
    const open = (preset: string) => Effect.provide(Sessions.open({ preset }), host)
    const promptOf = (session: Effect.Effect.Success<ReturnType<typeof open>>) =>
      Effect.map(session.prompt("Hello."), () => model.requests.at(-1)?.system)
    return {
      root,
      warnings,
      open,
      promptOf,
      list: Effect.provide(
        Effect.flatMap(Presets, (presets) => presets.list),
        host
      ),
      /** The system prompt of a new session. */
      prompt: (preset: string) => Effect.scoped(Effect.flatMap(open(preset), promptOf)),
      /** Why no session opens, with the root left out of paths. */
      refusal: (preset: string) =>
        Effect.map(Effect.flip(open(preset)), ({ message }) => message.replaceAll(`${root}/`, ""))
    }
  })
