// An editor for `bridle acp`, on the protocol's SDK, and a check of frames against the SDK's schema.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createRequire } from "node:module"
import { Readable, Writable } from "node:stream"
import * as acp from "@agentclientprotocol/sdk"
import { Ajv2020 } from "ajv/dist/2020.js"
import { expect, onTestFinished } from "vitest"
import { cliPath, jsonLines, type makeWorld } from "./cli.js"
import type { Body } from "./modelServer.js"

const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json")
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp")

/** The schema's root lets any params pass as an extension's, so each frame is held to its method's own type. */
export const faultsIn = (frames: Array<Body>): Array<string> => {
  const open: Array<Body> = []
  return frames.flatMap((frame) => {
    const isCall = "method" in frame
    if (isCall && "id" in frame) open.push(frame)
    // Both sides number their requests, and of two with one id the later is answered first.
    const at = isCall ? -1 : open.findLastIndex(({ id }) => id === frame.id)
    const method = isCall ? frame.method : open.splice(at, 1)[0]?.method
    const suffix = isCall ? /(Request|Notification)$/ : /Response$/
    const type = frame.error
      ? "Error"
      : Object.keys(schema.$defs).find((name) => schema.$defs[name]["x-method"] === method && suffix.test(name))
    const fits =
      ajv.validate("acp", frame) && ajv.validate(`acp#/$defs/${type}`, frame.params ?? frame.result ?? frame.error)
    return fits ? [] : [`${JSON.stringify(frame)}: ${ajv.errorsText()}`]
  })
}

export const startEditor = async (
  world: ReturnType<typeof makeWorld>,
  flags: Array<string>,
  clientCapabilities: Body = {}
) => {
  const child = spawn(process.execPath, [cliPath, "acp", ...flags], { cwd: world.root, env: world.env })
  onTestFinished(() => void child.kill("SIGKILL"))
  const closed = once(child, "close")
  const output = { stdout: "", stderr: "" }
  child.stdout.on("data", (bytes) => (output.stdout += bytes))
  child.stderr.on("data", (bytes) => (output.stderr += bytes))

  const frames: Array<Body> = []
  const record = () => new TransformStream({ transform: (frame, next) => (frames.push(frame), next.enqueue(frame)) })
  const wire = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as Body)
  const sent = record()
  sent.readable.pipeTo(wire.writable).catch(() => {})

  const editor = {
    frames,
    output,
    asked: [] as Array<Body>,
    answer: (_request: Body): Body => "once",
    updates: (kind: string): Array<Body> =>
      frames.flatMap(({ params }) => (params?.update?.sessionUpdate === kind ? [params.update] : [])),
    said: (kind = "agent_message_chunk"): string =>
      editor
        .updates(kind)
        .map(({ content }) => content.text ?? `<${content.type}>`)
        .join(""),
    request: (method: string, params: Body): Promise<Body> => connection.agent.request(method, params),
    open: async (mcpServers: Array<Body> = []): Promise<string> =>
      (await editor.request("session/new", { cwd: world.workspace, mcpServers })).sessionId,
    prompt: async (sessionId: string, ...blocks: Array<Body>): Promise<string> => {
      const prompt = blocks.map((text) => (typeof text === "string" ? { type: "text", text } : text))
      return (await editor.request("session/prompt", { sessionId, prompt })).stopReason
    },
    cancel: (sessionId: string) => connection.agent.notify("session/cancel", { sessionId }),
    /** Closes the input, and checks all that was said. */
    quit: async () => {
      child.stdin.end()
      expect((await closed)[0], output.stderr).toBe(0)
      expect(jsonLines(output.stdout).every(({ jsonrpc }) => jsonrpc === "2.0")).toBe(true)
      expect(faultsIn(JSON.parse(JSON.stringify(frames)))).toEqual([])
    }
  }
  const connection = acp
    .client({ name: "test" })
    .onNotification("session/update", () => {})
    .onRequest("session/request_permission", async ({ params }) => {
      editor.asked.push(params)
      return { outcome: { outcome: "selected", optionId: await editor.answer(params) } }
    })
    .onRequest("elicitation/create", ({ params }) => editor.answer(params))
    .connect({ writable: sent.writable, readable: wire.readable.pipeThrough(record()) })
  await editor.request("initialize", { protocolVersion: 1, clientCapabilities })
  return editor
}
