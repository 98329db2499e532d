// The handlers and fields that only Claude Code has, on the live runner.
import * as http from "node:http"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect } from "effect"
import { afterEach, onTestFinished, vi } from "vitest"
import { textOfRequest } from "../../support/agent.js"
import { afterTurn, bash, deny, eventually, group, specific, touch } from "./world.js"

afterEach(() => void vi.unstubAllEnvs())

const say = ({ json }) => `echo '${JSON.stringify(json)}'`

describe("Claude Code's own handlers", () => {
  const turn = (hooks, more = {}) => afterTurn("claude-code", { hooks, script: [touch], ...more })

  it.scopedLive("args run with no shell, and only the known placeholders are filled in", () =>
    Effect.gen(function* () {
      const args = ["${CLAUDE_PROJECT_DIR}/a b", "$HOME ${HOME};"]
      const world = yield* turn({
        Stop: group([
          { command: "touch", args },
          { command: "no-such-program", args }
        ])
      })
      expect([world.has("a b"), world.has("$HOME ${HOME};")]).toEqual([true, true])
      expect(world.warnings).toEqual([expect.stringContaining("could not start")])
    })
  )

  it.scopedLive("CLAUDE_ENV_FILE reaches later commands, a subagent's too, and survives a resume", () =>
    Effect.gen(function* () {
      const writes = [
        `echo 'export A="one $LANG"' > "$CLAUDE_ENV_FILE"`,
        `printf 'export B="x\\ny"\\nLOCAL=1\\n' > "$CLAUDE_ENV_FILE"`
      ]
      const show = bash('echo "[$A|$B|$LOCAL|$CLAUDE_CODE_SESSION_ID]" >> shown')
      const world = yield* turn(
        { SessionStart: group(writes, "startup") },
        {
          script: [show, { tool: "subagent", input: { description: "x", prompt: "x" } }, show, "done", "done", show],
          settings: (at) => ({ home: at("home/.bridle") })
        }
      )
      yield* world.session.close()
      yield* (yield* world.sessions.resume(world.session.id)).prompt("again")
      expect(world.read("shown")).toBe(`[one C.UTF-8|x\ny||${world.session.id}]\n`.repeat(3))
    })
  )

  it.scopedLive('a first line of {"async":true} sends a command to the background', () =>
    Effect.gen(function* () {
      const late = specific("PreToolUse", { additionalContext: "late-context" })
      const world = yield* turn({
        PreToolUse: group(`echo '{"async":true}'; until [ -e ran ]; do sleep 0.02; done; ${say(late)}`)
      })
      yield* eventually(() => expect(world.session.held).toBe(false))
      yield* world.session.prompt("next")
      expect(world.seen()).toContain("late-context")
    })
  )

  it.scopedLive("asyncRewake wakes an idle model on exit 2", () =>
    Effect.gen(function* () {
      const release = yield* Deferred.make()
      const hooks = {
        Stop: group({
          command: "review",
          asyncRewake: true,
          rewakeMessage: "The review says:",
          rewakeSummary: "Found one"
        })
      }
      const world = yield* turn(hooks, {
        script: [],
        replies: { review: [Effect.as(release, { code: 2, stderr: "a flaw" })] }
      })
      yield* Deferred.succeed(release, 0)
      yield* eventually(() => expect(world.seen()).toContain("The review says:\na flaw"))
      expect([world.session.turn, world.infos]).toEqual([2, ["Found one"]])
    })
  )

  it.scopedLive("http posts the payload, fills in only allowed variables, and fails open and aloud", () =>
    Effect.gen(function* () {
      for (const name of ["MY_TOKEN", "OTHER", "BRIDLE_API_KEY"]) vi.stubEnv(name, name.toLowerCase())
      const got = []
      const answers = {
        "/deny": [200, JSON.stringify(deny().json)],
        "/500": [500, JSON.stringify(deny().json)],
        "/text": [200, "fine"],
        "/empty": [204],
        "/moved": [307],
        "/services/T01/x9Kq2LmZ7pWv4RtY": [500]
      }
      const listener = http.createServer(async (request, response) => {
        got.push({
          url: request.url,
          headers: request.headers,
          body: JSON.parse(Buffer.concat(await request.toArray()))
        })
        const [status, body] = answers[request.url]
        response.writeHead(status, { location: "/deny" }).end(body)
      })
      yield* Effect.async((resume) => void listener.listen(0, "127.0.0.1", () => resume(Effect.void)))
      onTestFinished(() => void listener.close().closeAllConnections())
      const post = (route) => ({
        type: "http",
        url: `http://127.0.0.1:${listener.address().port}${route}`,
        headers: { authorization: "Bearer $MY_TOKEN|${OTHER}|$BRIDLE_API_KEY|" },
        allowedEnvVars: ["MY_TOKEN", "BRIDLE_API_KEY"]
      })

      expect((yield* turn({ PreToolUse: group(post("/deny")) })).has("ran")).toBe(false)
      expect(got).toMatchObject([
        {
          headers: { authorization: "Bearer my_token|||", "content-type": "application/json" },
          body: { tool_name: "Bash" }
        }
      ])
      const url = post("/services/T01/x9Kq2LmZ7pWv4RtY").url.replace("//", "//me:hunter2@")
      const unsendable = { ...post("/empty"), headers: { a: "$MY_TOKEN\0!" }, allowedEnvVars: ["MY_TOKEN"] }
      const secretive = yield* turn({ PreToolUse: group([{ type: "http", url }, unsendable]) })
      expect(got.at(-1).headers.authorization).toBe(`Basic ${btoa("me:hunter2")}`)
      expect(secretive.warnings).toHaveLength(2)
      expect(JSON.stringify(secretive.session.log)).not.toMatch(/hunter2|x9Kq|my_token/)

      const failing = yield* turn({ PreToolUse: group(["/500", "/text", "/empty", "/moved"].map(post)) })
      expect(failing.has("ran")).toBe(true)
      expect(failing.warnings.splice(0, 4)).toEqual(Array(4).fill(expect.stringContaining("names BRIDLE_API_KEY")))
      expect(failing.warnings.map((text) => /answered with (.*)/.exec(text)[1]).sort()).toEqual([
        "HTTP status 307.",
        "HTTP status 500.",
        "a body that is not JSON."
      ])

      const hooks = { PreToolUse: group(["/deny", "/empty"].map(post)) }
      const files = {
        "home/.claude/settings.json": {
          hooks,
          allowedHttpHookUrls: ["http://127.0.0.1:*/em*"],
          httpHookAllowedEnvVars: []
        }
      }
      const limited = yield* turn(undefined, { files })
      expect(limited.warnings).toEqual([expect.stringContaining("is not among allowedHttpHookUrls")])
      expect(got.at(-1)).toMatchObject({ url: "/empty", headers: { authorization: "Bearer |||" } })
    })
  )

  const judged = (event, verdicts, fields = {}) =>
    turn(
      { [event]: group({ type: "prompt", prompt: "Is $ARGUMENTS fine?", model: "haiku", ...fields }) },
      { aside: ({ tools }) => (tools.length === 0 ? (verdicts.shift() ?? '{"ok":true}') : undefined) }
    )

  it.scopedLive("prompt asks the model with no tools, and reads the JSON out of its text", () =>
    Effect.gen(function* () {
      const no = 'Thinking {hard}.\n```json\n{"ok": false, "reason": "risky {x}"}\n```'
      const stopped = yield* judged("PreToolUse", [no])
      expect(textOfRequest(stopped.model.requests[1])).toMatch(/^Is \{.*"tool_name":"Bash".*\} fine\?$/)
      expect([stopped.has("ran"), stopped.turn.stopMessage]).toEqual([false, "risky {x}"])
      const going = yield* judged("PreToolUse", [no], { continueOnBlock: true })
      expect([going.has("ran"), going.turn.stopReason]).toEqual([false, "completed"])
      const unclear = yield* judged("PreToolUse", ["I suppose."])
      expect([unclear.has("ran"), unclear.warnings.length]).toEqual([true, 1])
    })
  )

  it.scopedLive("prompt on Stop also sees the conversation, and keeps the turn going unless that is impossible", () =>
    Effect.gen(function* () {
      const world = yield* judged("Stop", [
        '{"ok":false,"reason":"run the tests"}',
        '{"ok":false,"reason":"no tests","impossible":true}'
      ])
      expect([world.turn.steps, world.infos]).toEqual([3, ["no tests"]])
      expect(world.seen()).toMatch(/the-prompt[^]*tool-output[^]*run the tests/)
    })
  )
})
