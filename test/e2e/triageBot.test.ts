import * as fs from "node:fs"
import * as http from "node:http"
import * as path from "node:path"
import { text } from "node:stream/consumers"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { projectRoot } from "../support/files.js"
import { listen } from "../support/modelServer.js"
import { eventually } from "../support/servers.js"
import { issueOpened, sendGitHub, secret, startServe } from "../support/webhooks.js"

it("the manual's bot asks, and then posts on the issue of its delivery", async () => {
  const page = fs.readFileSync(path.join(projectRoot, "docs/webhooks.md"), "utf8")
  const [profile, preset, rows, tool] = [...page.matchAll(/^```(?:yaml|js)\n([^]*?)^```/gm)].map(([, code]) => code)
  const world = makeWorld({
    "home/.bridle/profile.yml": profile.replace("/srv/repo", "../../workspace"),
    "home/.bridle/presets/triage/preset.yml": preset,
    "home/.bridle/presets/triage/agent.cordis.yml": rows,
    "home/.bridle/presets/triage/comment.mjs": tool
  })
  const posted: Array<string> = []
  const github = await listen(
    http.createServer(
      async (request, response) => (posted.push(`${request.url} ${await text(request)}`), response.end())
    )
  )
  const model = await chatServer([{ tool: "comment", input: { body: "Thanks." } }, "Done."])
  const env = { GITHUB_API_URL: github, GITHUB_WEBHOOK_SECRET: secret }
  const server = await startServe(world, modelFlags(model), { env })
  await sendGitHub(`${server.webhooks}/github`, { ...issueOpened(7), repository: { full_name: "acme/shop" } })
  await server.printed(/run waiting/)
  expect(posted).toEqual([])

  const [{ id }] = JSON.parse((await world.bridle(["inbox", "list", "--json"])).stdout)
  expect(await world.bridle(["inbox", "allow", id, ...modelFlags(model)], { env })).toMatchObject({ code: 0 })
  await eventually(() => expect(server.output.stderr).toContain("run completed"))
  expect(posted).toEqual(['/repos/acme/shop/issues/7/comments {"body":"Thanks."}'])
})
