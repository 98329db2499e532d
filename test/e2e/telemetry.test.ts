import * as http from "node:http"
import { buffer } from "node:stream/consumers"
import { expect, it } from "vitest"
import { targetOf } from "../../src/programs/cli/telemetry/otlpSettings.js"
import { chatServer } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags } from "../support/cli.js"
import { listen, status } from "../support/modelServer.js"
import { startServe } from "../support/webhooks.js"

it("bridle serve logs a failed turn, has metrics behind its token, and exports over OTLP", async () => {
  const exports = []
  const collector = await listen(
    http.createServer(async (request, response) => {
      exports.push({ url: request.url, headers: request.headers, body: (await buffer(request)).toString() })
      response.end()
    })
  )
  const model = await chatServer([
    [{ tool: "read", input: { file_path: "missing" } }, { tool: "invented" }],
    status(401, { error: { message: "Bad key." } })
  ])
  const profile = "models:\n  openai-compatible/scripted:\n    price: { input: 1, output: 5 }\n"
  const server = await startServe(makeWorld({ "home/.bridle/profile.yml": profile }), modelFlags(model), {
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `${collector}/`,
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json",
      OTEL_EXPORTER_OTLP_HEADERS: "x-team=a%20b=c",
      OTEL_SERVICE_NAME: "agents"
    }
  })
  const traceId = "0af7651916cd43dd8448eb211c80319c"
  const headers = { authorization: `Bearer ${server.token}`, traceparent: `00-${traceId}-b7ad6b7169203331-01` }
  const post = (route: string, body: object) =>
    fetch(`${server.origin}/api${route}`, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(body)
    })
  const { header } = await (await post("/sessions", {})).json()
  await post(`/sessions/${header.id}/prompt`, { text: "Go." })
  await server.printed(/turn failed.*\n/)
  expect(jsonLines(server.output.stderr).find(({ message }) => message === "turn failed")).toMatchObject({
    level: "error",
    session: header.id,
    reason: expect.stringContaining("Bad key.")
  })

  expect((await fetch(`${server.origin}/metrics`)).status).toBe(401)
  const lines = (await (await fetch(`${server.origin}/metrics`, { headers })).text()).trimEnd().split("\n")
  const name = 'model="openai-compatible/scripted"'
  expect(lines).toEqual(
    expect.arrayContaining([
      "# TYPE bridle_tokens_total counter",
      `bridle_tokens_total{${name},type="output"} 5`,
      expect.stringMatching(/^bridle_cost_dollars_total\{.*\} 0\.00\d+$/),
      `bridle_model_duration_seconds_count{${name},outcome="authentication"} 1`,
      'bridle_turn_duration_seconds_bucket{outcome="error",le="+Inf"} 1',
      'bridle_tool_duration_seconds_count{tool="read"} 1',
      'bridle_tool_failures_total{tool="(unknown)",code="UNKNOWN_TOOL"} 1',
      "bridle_sessions_live 1",
      "bridle_sessions_waiting 0",
      "bridle_queued_messages 0",
      'bridle_mcp_servers{state="failed"} 0'
    ])
  )
  expect(lines.filter((line) => !/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+)$/.test(line))).toEqual(
    []
  )

  server.child.kill("SIGTERM")
  await server.done
  const sentTo = (url: string) => exports.filter((each) => each.url === url)
  const resources = sentTo("/v1/traces").flatMap(({ body }) => JSON.parse(body).resourceSpans)
  const spans = resources.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans))
  expect(new Set(spans.map((span) => span.name))).toEqual(new Set(["bridle.turn", "bridle.model", "bridle.tool"]))
  expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([traceId]))
  expect(resources[0].resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "agents" } })
  expect(sentTo("/v1/metrics").at(-1)).toMatchObject({
    headers: { "content-type": "application/x-protobuf", "x-team": "a b=c" },
    body: expect.stringContaining("bridle_tokens_total")
  })
})

it.each([
  [{}, { right: undefined }],
  [{ ENDPOINT: "http://c:4318", TRACES_ENDPOINT: "http://t/in" }, { right: { url: "http://t/in" } }],
  [{ ENDPOINT: "http://c:4318", OTEL_TRACES_EXPORTER: "none" }, { right: undefined }],
  [{ ENDPOINT: "http://c:4318", OTEL_SDK_DISABLED: "TRUE" }, { right: undefined }],
  [{ ENDPOINT: "http://c:4317", PROTOCOL: "grpc" }, { left: expect.stringContaining("http/protobuf") }],
  [{ ENDPOINT: "collector:4318" }, { left: expect.stringContaining("http or https") }],
  [{ ENDPOINT: "http://c", HEADERS: "Bearer secret" }, { left: expect.stringContaining("name=value") }]
])("reads the OTLP variables %j", (given, expected) => {
  const env = Object.entries(given).map(([name, value]) => [name.replace(/^(?!OTEL_)/, "OTEL_EXPORTER_OTLP_"), value])
  const { left, right } = targetOf("traces", Object.fromEntries(env))
  expect({ left, right }).toMatchObject(expected)
})
