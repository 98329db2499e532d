import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Commands, Host, Persona, Preset, Registry, Sessions } from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { eventsOf, standing } from "../../../support/sessions.js"

const world = () => {
  const model = ScriptedModel.make(() => "first", {
    usage: { inputTokens: 1200, outputTokens: 5, cacheReadTokens: 1000 }
  })
  const other = ScriptedModel.make(() => "second", { name: "scripted/other" })
  const own = standing(
    Registry.command({ name: "usage", description: "Its own.", handler: () => Effect.succeed("shadowed") }),
    Registry.command({
      name: "login",
      description: "",
      recordInput: false,
      handler: () => Effect.fail(new Error("no"))
    })
  )
  const layer = Host.layer({
    model,
    models: [other],
    plugins: [Commands.plugin],
    presets: [
      Preset.make("plain", [Persona.make("Plain.")]),
      Preset.make("own", [own], { description: "Has commands." })
    ],
    permissionPresets: { ci: { sandbox: "workspace-write", approval: "never" } }
  })
  return { model, provide: Effect.provide(layer) }
}

const say = (session, line) =>
  Effect.map(session.command(line), ({ kind, text }) => (kind === "success" ? text : `! ${text}`))

it.scoped("a command is logged, opens no turn, and never reaches the model", () => {
  const { model, provide } = world()
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    const help = yield* say(session, "/help secret")
    expect(help.match(/^\/\w+/gm).join(" ")).toBe("/help /model /permission /preset /usage")
    expect(eventsOf(session, "command/run")).toMatchObject([{ name: "help", args: "secret" }])
    expect(eventsOf(session, "command/done")).toMatchObject([{ kind: "success", text: help }])
    expect(session.turn).toBe(0)
    yield* session.prompt("Hello.")
    expect(JSON.stringify(model.requests)).not.toMatch(/secret|\/help/)
    expect(yield* say(session, "/usage")).toMatch(/^1 turn: 1,200 tokens in \(1,000 cached\), 5 out, cost unknown\n/)
    expect((yield* Effect.flip(session.command("/premission"))).message).toContain("Did you mean /permission?")
    expect(yield* say(session, "/exit")).toBe("! /exit works only in the terminal chat.")
  }).pipe(provide)
})

it.scoped("a preset's commands are its sessions' alone, and shadow the host's", () =>
  Effect.gen(function* () {
    const [session, bystander] = [yield* Sessions.open(), yield* Sessions.open()]
    expect(yield* say(session, "/preset")).toMatch(/^\* plain\n {2}own +Has commands\./)
    expect(yield* say(session, "/preset nope")).toMatch(/^! .*no such preset/)
    expect(yield* say(session, "/preset own")).toBe("Preset: own")
    expect(yield* say(session, "/usage")).toBe("shadowed")
    expect(yield* say(session, "/login hunter2")).toBe("! no")
    expect(JSON.stringify(session.log)).not.toContain("hunter2")
    expect(yield* Effect.flip(bystander.command("/login"))).toMatchObject({ _tag: "UnknownCommand" })
    yield* session.prompt("Hello.")
    expect(yield* say(session, "/preset plain")).toMatch(/^! .*only before its first turn/)
  }).pipe(world().provide)
)

it.scoped("/model switches to a model that exists", () =>
  Effect.gen(function* () {
    const session = yield* Sessions.open()
    expect(yield* say(session, "/model nope")).toMatch(/^! /)
    expect(yield* say(session, "/model")).toBe("Model: scripted/model")
    yield* session.command("/model scripted/other")
    expect((yield* session.prompt("Hello.")).text).toBe("second")
  }).pipe(world().provide)
)

it.scoped("/permission switches presets, knobs and rules, which the log pins", () =>
  Effect.gen(function* () {
    const session = yield* Sessions.open()
    expect(yield* say(session, "/permission")).toMatch(
      /\n\* workspace-write .*\n[^]*\n {2}ci +sandbox workspace-write, approval never$/
    )
    for (const line of ["readonly", "custom", "sandbox none", "network", "deny", "deny bash(", "colour red"]) {
      expect(yield* say(session, `/permission ${line}`), line).toMatch(/^! /)
    }
    expect(eventsOf(session, "permission/preset")).toEqual([{ preset: "workspace-write" }])

    expect(yield* say(session, "/permission ci")).toMatch(/^Permission: ci /)
    for (const line of ["sandbox read-only", "network off", "deny bash(git push*)"])
      yield* session.command(`/permission ${line}`)
    yield* session.close()
    expect(yield* say(yield* Sessions.resume(session.id), "/permission")).toMatch(
      "Permission: custom (sandbox read-only, approval never, network off, git read)\n  deny bash(git push*)\n"
    )
  }).pipe(world().provide)
)
