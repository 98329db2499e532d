import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { Message, Questions } from "../../../src/index.js"
import { fieldsOf } from "../../../src/layers/mcp/session/formFields.js"
import * as Mcp from "../../../src/mcp.js"
import { FakeMcpSupervisor, FakeQuestions } from "../../../src/testing.js"
import { mcpHttpServer, textResult } from "../../support/mcp/httpServer.js"
import { sdkOverHttp } from "../../support/mcp/sdkServers.js"
import { mcpHost, mcpSession, stdioServer } from "../../support/mcp/sessions.js"

/** What the server gets for a form with these fields, from a person who gives these replies in turn. */
const outcomeOf = Effect.fnUntraced(function* (properties: object, replies: Array<string | undefined>) {
  const request = { message: "Go on?", requestedSchema: { properties } }
  const fake = FakeMcpSupervisor.make({
    srv: { tools: { ask: (_, { elicit }) => Effect.map(elicit(request), JSON.stringify) } }
  })
  const questions = FakeQuestions.make(() => replies.shift())
  const { call } = yield* mcpSession([Mcp.server({ serverName: "srv", command: "x" })], {
    overrides: Layer.merge(fake.layer, questions.layer)
  })
  return {
    answer: JSON.parse(yield* call("mcp__srv__ask")),
    asked: questions.requests.map(({ questions }) => questions)
  }
})

it.scoped.each([
  ["yes", "accept"],
  [" Y ", "accept"],
  ["no", "decline"],
  [undefined, "decline"],
  ["Cancel", "cancel"]
] as const)("takes what is typed in answer to a form: %j", ([typed, action]) =>
  Effect.gen(function* () {
    expect((yield* outcomeOf({}, [typed])).answer.action).toBe(action)
  })
)

it.scoped("asks the person to choose when their words are unclear, and keeps the fields that they filled", () =>
  Effect.gen(function* () {
    const { answer, asked } = yield* outcomeOf({ consent: { type: "boolean" } }, ["yes, but later", "yes", "Answer"])
    expect(answer).toEqual({ action: "accept", content: { consent: true } })
    expect(asked[1]).toMatchObject([{ question: "Go on?", detail: "Choose Answer, Decline or Cancel." }])
  })
)

it.scoped("is one request with the server's name and message, and has both again beside a field to correct", () =>
  Effect.gen(function* () {
    const fields = { name: { type: "string" }, email: { type: "string", format: "email" } }
    const { answer, asked } = yield* outcomeOf(fields, ["Answer", "Ada", "ada", undefined, " ada@example.com "])
    expect(answer).toEqual({ action: "accept", content: { name: "Ada", email: "ada@example.com" } })
    const lead = { header: "MCP server srv", question: "Go on?" }
    expect(asked).toMatchObject([
      [lead, { id: "name" }, { id: "email" }],
      [lead, { id: "email", draft: "ada", detail: "Give an email address, such as name@example.com." }]
    ])
  })
)

it.each([
  ["email", "a.b+c@mail.example.org", "a@b"],
  ["uri", "https://example.com/a?b", "example.com"],
  ["date", "2028-02-29", "2027-02-29"],
  ["date-time", "2030-01-31T23:59:00.5+01:00", "2030-01-31 09:00"]
])("checks the format %s", (format, good, bad) => {
  const [{ read }] = fieldsOf({ properties: { it: { type: "string", format } } }, "")
  expect([good, bad].map((custom) => Either.isRight(read({ id: "it", selected: [], custom })))).toEqual([true, false])
})

/** Two sessions call the tool at once. Each answers with its own id, once both have been asked. */
const inTwoSessions = Effect.fnUntraced(function* (config: Omit<Mcp.ServerConfig, "serverName">, tool: string) {
  const { open, services, notices } = yield* mcpHost([Mcp.server({ serverName: "srv", ...config })])
  const bothAsked = yield* Deferred.make<void>()
  let asked = 0
  yield* Context.get(services, Questions).provide(({ sessionId }) =>
    Effect.as(++asked === 2 ? Deferred.succeed(bothAsked, undefined) : Deferred.await(bothAsked), [
      { id: "consent", selected: ["Answer"] },
      { id: "email", selected: [], custom: `${sessionId}@example.com` }
    ])
  )
  const sessions = [yield* open(), yield* open()]
  for (const session of sessions) yield* session.prompt("Go.")
  const outcomes = yield* Effect.forEach(
    sessions,
    (session) => session.callTool(`mcp__srv__${tool}`, {}, { caller: "test" }),
    { concurrency: 2 }
  )
  const own = sessions.map(({ id }) => `accept ${id}@example.com`)
  return { texts: outcomes.map(({ content }) => Message.textOf(content)), own, sessions, notices }
})

const params = {
  message: "A secret question",
  requestedSchema: { type: "object", properties: { email: { type: "string" } } }
}

it.scopedLive("gives each of two sessions its own form, in the modern era", () =>
  Effect.gen(function* () {
    const { url } = yield* Effect.promise(() => sdkOverHttp())
    const { texts, own } = yield* inTwoSessions({ url }, "invite")
    expect(texts).toEqual(own)
  })
)

it.scopedLive("does so for an older HTTP server too, by the reply that the form came in", () =>
  Effect.gen(function* () {
    const finish = new Map<string, (text: string) => void>()
    const { url } = yield* Effect.promise(() =>
      mcpHttpServer(({ message: { id, method, result }, stream }) => {
        if (result !== undefined) finish.get(id)?.(`${result.action} ${result.content?.email}`)
        if (method !== "tools/call") return false
        const send = stream()
        finish.set(`form-${id}`, (text) => send({ id, result: textResult(text) }))
        send({ id: `form-${id}`, method: "elicitation/create", params })
        return true
      })
    )
    const { texts, own } = yield* inTwoSessions({ url }, "echo")
    expect(texts).toEqual(own)
  })
)

it.scopedLive("declines a form that could be either session's, and tells both so without its message", () =>
  Effect.gen(function* () {
    const { serverName: _, ...config } = stdioServer(`let release; let answer
      serve({ tools: { ask: async () => {
        if (release === undefined) return new Promise((resolve) => (release = resolve))
        answer = await ask("elicitation/create", ${JSON.stringify(params)})
        release(answer.action)
        return answer.action
      } } })`)
    const { texts, sessions, notices } = yield* inTwoSessions(config, "ask")
    expect(texts).toEqual(["decline", "decline"])
    expect(notices).toHaveLength(2)
    for (const { log } of sessions) {
      expect(JSON.stringify(log)).toContain("does not say whose form it is")
      expect(JSON.stringify(log)).not.toContain("secret question")
    }
  })
)
