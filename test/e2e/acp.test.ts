import { execFile, execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import { expect, it, vi } from "vitest"
import { faultsIn, startEditor } from "../support/acp.js"
import { chatServer, chunk } from "../support/chatServer.js"
import { cliPath, jsonLines, makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { projectRoot } from "../support/files.js"
import { sse, startStream, status } from "../support/modelServer.js"
import { newerNode } from "../support/node24.js"

const node = newerNode()
const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
const bash = (command: string) => ({ tool: "bash", input: { command, description: "Run" } })

it("the check of frames finds a wrong one", () => {
  const update = { sessionUpdate: "tool_call", toolCallId: "a" }
  expect(faultsIn([{ jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } }])).toHaveLength(1)
})

it.skipIf(!node)(
  "acpx runs a turn with a plan, an approved edit and usage, and every frame fits the schema",
  async () => {
    const world = makeWorld({ "workspace/a.txt": "one\ntwo\n" })
    const model = await chatServer(
      [
        [{ reasoning: "Hm." }, { tool: "todo_write", input: { todos: [{ content: "Edit", status: "in_progress" }] } }],
        { tool: "read", input: { file_path: "a.txt" } },
        { tool: "edit", input: { file_path: "a.txt", old_string: "two", new_string: "three" } },
        "All done."
      ],
      { contextWindow: 100_000 }
    )
    const agent = [process.execPath, cliPath, "acp", ...modelFlags(model), "--ask", "edit"].join(" ")
    const acpx = path.join(projectRoot, "node_modules/.bin/acpx")
    const args = [acpx, "--approve-all", "--format", "json", "--agent", agent, "exec", "Edit a.txt"]
    const frames = jsonLines(
      (await promisify(execFile)(node ?? "", args, { cwd: world.workspace, env: world.env })).stdout
    )

    expect(faultsIn(frames)).toEqual([])
    expect(world.read("workspace/a.txt")).toBe("one\nthree\n")
    const updates = (kind) =>
      frames.flatMap(({ params }) => (params?.update?.sessionUpdate === kind ? params.update : []))
    const said = (kind) => updates(kind).map(({ content }) => content.text)
    expect([said("agent_thought_chunk").join(""), said("agent_message_chunk").join("")]).toEqual(["Hm.", "All done."])
    expect(updates("plan")[0].entries).toEqual([{ content: "Edit", status: "in_progress", priority: "medium" }])
    const file = path.join(world.workspace, "a.txt")
    const diff = { type: "diff", path: file, oldText: "one\ntwo\n", newText: "one\nthree\n" }
    expect(frames.find(({ method }) => method === "session/request_permission").params.toolCall.content).toContainEqual(
      diff
    )
    expect(updates("tool_call_update").at(-1)).toMatchObject({
      kind: "edit",
      status: "completed",
      content: [diff],
      locations: [{ path: file, line: 1 }]
    })
    expect(updates("usage_update").at(-1)).toMatchObject({
      size: 100_000,
      used: expect.toSatisfy((used) => used > 100)
    })
    expect(frames.filter(({ method }) => /^(fs|terminal)\//.test(method))).toEqual([])
    expect(frames.at(-1).result).toEqual({ stopReason: "end_turn" })
  }
)

it("takes images, files, commands and options, and lists, loads and resumes after a restart", async () => {
  const world = makeWorld({
    "home/.bridle/profile.yml": "plugins:\n  - name: ./loud.mjs\n",
    "home/.bridle/loud.mjs": `import { Plugin } from "${projectRoot}/dist/index.js"\nconsole.log("LOUD")\nexport default Plugin.make({ name: "loud" })`
  })
  const model = await chatServer([bash("echo '```' hi"), "Seen.", status(400, { error: { message: "No." } }), "Again."])
  const first = await startEditor(world, modelFlags(model))
  const sessionId = await first.open()
  const files = [
    { type: "image", mimeType: "image/png", data: png },
    { type: "resource_link", name: "b", uri: `file://${world.workspace}/b%20c.txt` },
    { type: "resource", resource: { uri: "file:///x/a.ts#L1:2", text: "let unsaved" } }
  ]
  expect(await first.prompt(sessionId, "Look.", ...files)).toBe("end_turn")
  for (const part of [png, "/b c.txt", "/x/a.ts#L1:2", "let unsaved"])
    expect(JSON.stringify(model.requests[0])).toContain(part)
  const opened = first.frames.findIndex(({ result }) => result?.sessionId)
  expect(first.frames.findIndex(({ method }) => method === "session/update")).toBeGreaterThan(opened)
  expect(first.updates("tool_call_update").at(-1).content[0].content.text).toMatch(/^````\n``` hi/)
  const commands = first.updates("available_commands_update")[0].availableCommands.map(({ name }) => name)
  expect([commands.includes("plan"), commands.includes("exit")]).toEqual([true, false])

  await first.prompt(sessionId, "/permission read-only")
  expect(first.updates("current_mode_update")).toMatchObject([{ currentModeId: "read-only" }])
  const set = (configId, value) => first.request("session/set_config_option", { sessionId, configId, value })
  const { configOptions } = await set("model", "openai-compatible/other")
  expect(configOptions.map(({ currentValue }) => currentValue)).toEqual(["read-only", "openai-compatible/other"])
  const refusals = [
    () => set("permission", "all"),
    () => first.prompt(sessionId, "/nothing"),
    () => first.prompt(sessionId, { type: "image", mimeType: "image/png", data: "AAAA" }),
    () => first.request("session/new", { cwd: "workspace", mcpServers: [] }),
    () => first.request("session/load", { sessionId, cwd: world.home, mcpServers: [] })
  ]
  for (const refused of refusals) await expect(refused()).rejects.toMatchObject({ code: -32602 })
  await expect(first.prompt(sessionId, "Fail.")).rejects.toThrow("No.")
  expect(model.requests.at(-1).model).toBe("other")
  await first.quit()
  expect(first.output.stderr).toContain("LOUD")

  const second = await startEditor(world, modelFlags(model))
  const place = { sessionId, cwd: world.workspace, mcpServers: [] }
  expect((await second.request("session/list", { cwd: world.workspace })).sessions).toMatchObject([{ sessionId }])
  expect((await second.request("session/list", { cwd: world.home })).sessions).toEqual([])
  await expect(second.request("session/load", { ...place, sessionId: "no" })).rejects.toMatchObject({ code: -32002 })
  expect((await second.request("session/resume", place)).modes.currentModeId).toBe("read-only")
  expect(second.said()).toBe("")
  await second.request("session/load", place)
  expect(second.said("user_message_chunk")).toMatch(/^Look\.<image>[^]*\/permission read-onlyFail\.$/)
  expect([second.said(), second.updates("tool_call")]).toMatchObject([
    expect.stringMatching(/^Seen\./),
    [{ kind: "execute", status: "completed" }]
  ])
  expect(await second.prompt(sessionId, "More.")).toBe("end_turn")
  await second.request("session/close", { sessionId })
  await expect(second.prompt(sessionId, "More.")).rejects.toMatchObject({ code: -32002 })
  await second.quit()
})

it("cancels a reply, a request and a prompt that has only just been sent", async () => {
  const world = makeWorld()
  const stalls = { raw: (response) => startStream(response).write(sse(chunk({ content: "Half" }))) }
  const model = await chatServer(({ messages }) => {
    const last = JSON.stringify(messages.at(-1))
    return last.includes("Touch") ? bash("touch made") : last.includes("Finish") ? "Finished." : stalls
  })
  const editor = await startEditor(world, [...modelFlags(model), "--ask", "bash"])
  const id = await editor.open()

  const streaming = editor.prompt(id, "Talk.")
  await vi.waitFor(() => expect(editor.said()).toBe("Half"), 20_000)
  await editor.cancel(id)
  expect([await streaming, editor.said()]).toEqual(["cancelled", "Half"])

  editor.answer = () => editor.cancel(id).then(() => new Promise(() => {}))
  expect(await editor.prompt(id, "Touch.")).toBe("cancelled")
  expect(editor.updates("tool_call_update").at(-1).status).toBe("failed")
  expect(fs.existsSync(path.join(world.workspace, "made"))).toBe(false)

  expect((await Promise.all([editor.prompt(id, "Talk."), editor.cancel(id)]))[0]).toBe("cancelled")
  expect(await editor.prompt(id, "Finish.")).toBe("end_turn")
  expect(editor.said()).toMatch(/Finished\.$/)
  await editor.quit()
})

it("asks about git, the editor's MCP tools, plans, questions and what was deferred; tools stay in the sandbox", async () => {
  const world = makeWorld()
  execFileSync("git", ["init", "-q"], { cwd: world.workspace, env: world.env })
  const questions = [{ id: "a", question: "Which?", options: [{ label: "Red" }, { label: "Blue" }] }]
  const model = await chatServer([
    bash("git branch -m trunk"),
    bash("git branch -m main"),
    bash(`touch ${world.home}/escaped`),
    { tool: "mcp__my_tools__plain" },
    { tool: "mcp__my_tools__plain" },
    { tool: "ask_user_question", input: { questions } },
    "Over.",
    "Next.",
    { tool: "exit_plan_mode", input: { plan: "# Do it" } }
  ])
  expect((await world.bridle(["run", ...modelFlags(model), "--defer", "Go."])).code).toBe(4)
  const editor = await startEditor(world, modelFlags(model), { elicitation: { form: {} } })
  const [{ sessionId }] = (await editor.request("session/list", {})).sessions
  const server = path.join(projectRoot, "test/support/mcp/sdkServer.mjs")
  const mcpServers = [
    { name: "my tools", command: process.execPath, args: [server, "{}"], env: [] },
    { name: "old", type: "sse", url: model.baseUrl, headers: [] }
  ]
  await editor.request("session/load", { sessionId, cwd: world.workspace, mcpServers })
  const answers = ["session", "not on offer", "once", { action: "accept", content: { q0: "Blue" } }]
  editor.answer = ({ options }) => answers.shift() ?? options[0].optionId
  expect(await editor.prompt(sessionId, "And then?")).toBe("end_turn")

  expect(editor.asked[0].toolCall.title).toBe("bash wants to write to git, inside the sandbox: git branch -m trunk")
  expect(editor.asked[0].options.map(({ optionId }) => optionId)).toEqual(["once", "session", "workspace", "reject"])
  expect(world.read("workspace/.git/HEAD")).toContain("main")
  expect(fs.existsSync(path.join(world.home, "escaped"))).toBe(false)
  const [unanswered, plain, chosen] = toolResults(model).slice(3)
  expect([unanswered === "plain", plain, chosen]).toEqual([false, "plain", expect.stringContaining("Blue")])
  expect(editor.said()).toMatch(/MCP server old is left out[^]*Over\.Next\.$/)

  await editor.prompt(sessionId, "/plan Think.")
  expect(editor.asked.at(-1).toolCall.content[0].content.text).toBe("# Do it")
  expect(editor.updates("tool_call_update").at(-1).status).toBe("completed")
  await editor.quit()
})

it("opens a session whatever MCP servers the editor lists, warns once of each fault, and lists a server's models", async () => {
  const routes = { "/v1/models": () => status(200, { data: [{ id: "scripted" }, { id: "bigger" }] }) }
  const model = await chatServer(["Hello."], { routes })
  const editor = await startEditor(makeWorld(), modelFlags(model))
  const args = [path.join(projectRoot, "test/support/mcp/sdkServer.mjs"), "{}"]
  const id = await editor.open([
    ...["a b", "a_b", ""].map((name) => ({ name, command: process.execPath, args, env: [] })),
    { name: "gone", command: "/no/such/program", args: [], env: [] },
    { name: "odd", type: "http", url: "nonsense", headers: [] }
  ])
  expect(await editor.prompt(id, "Hi.")).toBe("end_turn")
  const tools = model.requests[0].tools.map((tool) => tool.function.name).filter((name) => name.endsWith("__plain"))
  expect(tools.sort()).toEqual(["mcp__a_b-2__plain", "mcp__a_b__plain", "mcp__server__plain"])
  expect(editor.said().match(/MCP server \w+ is \w+/g)).toEqual(["MCP server odd is left", "MCP server gone is down"])
  const { configOptions } = editor.frames.find(({ result }) => result?.sessionId).result
  expect(configOptions[1].options.map(({ value }) => value)).toContain("openai-compatible/bigger")
  await editor.quit()
})
