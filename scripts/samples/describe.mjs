// What a sample's sessions mean. The recorder stores this, and the tests compare it with what the build makes of them.
import * as path from "node:path"
import { Effect } from "effect"
import { Host, Session, Sessions } from "../../dist/index.js"
import { ScriptedModel } from "../../dist/testing.js"

/** Stands for the folder that a sample is in. */
export const placeholder = "/SAMPLE"

export class Tenant extends Session.Tag("Tenant")() {}

/** A host on the sample in `root`, whose model answers for any name. */
export const sampleHost = (root, overrides = []) =>
  Host.layer({
    home: path.join(root, "home"),
    workspace: path.join(root, "workspace"),
    presetRoots: ["presets", "more-presets"].map((folder) => path.join(root, "home", folder)),
    overrides: [ScriptedModel.make(() => "Resumed.").layer, ...overrides]
  })

/** Resumes every session, and so changes the logs. */
export const describeSessions = Effect.gen(function* () {
  const described = {}
  for (const { id, header } of yield* Sessions.list({ subagents: true })) {
    const resume = header.sessionServices
      ? Effect.provideService(Sessions.resume(id), Tenant, "a")
      : Sessions.resume(id)
    const { title, preset, model, turn, usage, permissions, history } = yield* resume
    described[id] = JSON.parse(JSON.stringify({ title, preset, model, turn, usage, permissions, history }))
  }
  return described
}).pipe(Effect.scoped)
