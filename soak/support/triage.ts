// A server with one webhook rule, whose sessions have one tool that leaves a mark outside the process.
import type { makeWorld } from "../../test/support/cli.js"
import type { Body } from "../../test/support/modelServer.js"
import { issueOpened, sendGitHub } from "../../test/support/webhooks.js"

export const triageFiles = {
  "home/.bridle/profile.yml": `
preset: plain
webhooks:
  sources:
    - { kind: github, path: /github, secretEnv: GITHUB_HOOK }
  rules:
    - id: triage
      kind: github
      when: { event: issues }
      session: { workspace: ../../workspace, prompt: "Triage issue {{issue.number}}." }`,
  "home/.bridle/presets/plain/agent.cordis.yml": "- name: ./mark.mjs",
  "home/.bridle/presets/plain/mark.mjs": `
    import { appendFileSync } from "node:fs"
    import { Tool } from "bridle"
    import * as Effect from "effect/Effect"
    import * as Schema from "effect/Schema"
    export default Tool.make("mark", {
      description: "Leaves a mark.",
      parameters: Schema.Struct({ issue: Schema.String }),
      execute: ({ issue }) => Effect.suspend(() => (appendFileSync("marks", issue + "\\n"), Effect.sleep(10)))
    })`
}

/** The status, or `undefined` if there was no answer. */
export const deliver = (url: string, issue: number) =>
  sendGitHub(`${url}/github`, issueOpened(issue), { id: `d${issue}` }).then(
    ({ status }) => status,
    () => undefined
  )

export const deliveriesOf = async (world: ReturnType<typeof makeWorld>): Promise<Array<Body>> =>
  JSON.parse((await world.bridle(["webhooks", "list", "--json"])).stdout)
